//! Facts about a binary, its kernels and its members, as text and as JSON.

use std::collections::BTreeMap;
use std::fmt::Write;

use kp_report::one_line;
use serde_json::{Map, Value};

use crate::audit::Audit;

/// About what a kernel or a member takes in memory, as JSON.
const ROW_BYTES: u64 = 1024;

/// Named values. A key is the name in JSON, and with spaces for underscores the name in text.
type Facts = Vec<(&'static str, Value)>;

#[derive(Default)]
pub struct Statistics {
    pub format: &'static str,
    pub bytes: usize,
    /// The device that the code is for.
    pub target: Option<String>,
    facts: Facts,
    kernels: Vec<(String, Facts)>,
    members: Vec<(String, Statistics)>,
}

/// The binaries of one format and target in a container, unpacked.
#[derive(Default)]
struct Sum {
    binaries: usize,
    kernels: usize,
    bytes: usize,
}

impl Statistics {
    /// A member that holds no code, or code that is not checked.
    pub fn opaque(format: &'static str, bytes: &[u8]) -> Self {
        Self { format, bytes: bytes.len(), ..Self::default() }
    }

    pub fn fact(&mut self, key: &'static str, value: impl Into<Value>) {
        self.facts.push((key, value.into()));
    }

    pub fn kernel(&mut self, name: &[u8], facts: Facts, audit: &mut Audit<'_>) {
        if audit.spend(ROW_BYTES).is_some() {
            self.kernels.push((String::from_utf8_lossy(name).into_owned(), facts));
        }
    }

    pub fn member(&mut self, name: String, member: Self, audit: &mut Audit<'_>) {
        if audit.spend(ROW_BYTES).is_some() {
            self.members.push((name, member));
        }
    }

    pub fn into_json(self) -> Map<String, Value> {
        let object = |facts: Facts| -> Map<_, _> {
            facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
        };
        let named = |name: String, mut object: Map<String, Value>| {
            object.insert("name".into(), name.into());
            Value::Object(object)
        };
        let kernels = self.kernels.into_iter().map(|(name, facts)| named(name, object(facts)));
        let members =
            self.members.into_iter().map(|(name, member)| named(name, member.into_json()));
        let mut json = object(self.facts);
        json.insert("format".into(), self.format.into());
        json.insert("bytes".into(), self.bytes.into());
        json.insert("target".into(), self.target.into());
        json.insert("kernels".into(), kernels.collect());
        json.insert("members".into(), members.collect());
        json
    }

    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    /// A line for each member and kernel.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, "  ");
        text
    }

    /// One line, and for a container one more for each format and target in it.
    pub fn to_summary(&self) -> String {
        let (mut text, mut sums) = (String::new(), BTreeMap::new());
        self.write_heading(&mut text);
        self.members.iter().for_each(|(_, member)| member.add_to(&mut sums));
        for ((format, _, target), Sum { binaries, kernels, bytes }) in sums {
            let target = target.map_or(String::new(), |it| format!(" for {}", one_line(it)));
            let count =
                if binaries == 1 { "1 binary".to_owned() } else { format!("{binaries} binaries") };
            let _ = writeln!(
                text,
                "  {format}{target}: {count}, {bytes} bytes{}",
                kernel_count(kernels)
            );
        }
        text
    }

    /// Targets are ordered by their length first, which puts `sm_90` before `sm_100`.
    fn add_to<'s>(&'s self, sums: &mut BTreeMap<(&'s str, usize, Option<&'s str>), Sum>) {
        if self.has_members() {
            return self.members.iter().for_each(|(_, member)| member.add_to(sums));
        }
        let target = self.target.as_deref();
        let length = target.map_or(0, |it| it.split(':').next().unwrap_or(it).len());
        if self.bytes > 0 {
            let sum = sums.entry((self.format, length, target)).or_default();
            sum.binaries += 1;
            sum.kernels += self.kernels.len();
            sum.bytes += self.bytes;
        }
    }

    fn write_heading(&self, text: &mut String) {
        text.push_str(self.format);
        if let Some(target) = &self.target {
            let _ = write!(text, " for {}", one_line(target));
        }
        let _ = writeln!(text, ", {} bytes{}", self.bytes, kernel_count(self.kernels.len()));
    }

    fn write(&self, text: &mut String, indent: &str) {
        self.write_heading(text);
        if !self.facts.is_empty() {
            text.push_str(indent);
            write_facts(text, &self.facts);
        }
        for (index, (name, facts)) in self.kernels.iter().enumerate() {
            let _ = write!(text, "{indent}kernel {index}, {}: ", one_line(name));
            write_facts(text, facts);
        }
        for (name, member) in &self.members {
            let _ = write!(text, "{indent}{name}: ");
            member.write(text, &format!("{indent}  "));
        }
    }
}

fn kernel_count(count: usize) -> String {
    match count {
        0 => String::new(),
        1 => ", 1 kernel".to_owned(),
        _ => format!(", {count} kernels"),
    }
}

fn write_facts(text: &mut String, facts: &Facts) {
    for (index, (key, value)) in facts.iter().enumerate() {
        text.push_str(if index > 0 { ", " } else { "" });
        key.split('_').for_each(|word| text.extend([word, " "]));
        let _ = match value {
            Value::String(value) => write!(text, "{}", one_line(value)),
            value => write!(text, "{value}"),
        };
    }
    text.push('\n');
}
