//! A row of a catalog: one option, its evidence, its control, and how it bears on other options.

use kp_driver::opencl::Device;

use super::sign::{Claim, Sign};

/// The options of one compiler. Flags are given in the order of the rows, and where two rows speak
/// of one sign, the later wins.
pub(super) struct Catalog {
    /// Where the options are documented.
    pub manual: &'static str,
    /// Defines `PROBE(name)` and `BITS(x)`.
    pub prelude: &'static str,
    /// Parts of the catalog.
    pub sections: &'static [&'static [Row]],
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub name: &'static str,
    /// `{arch}` and `{other}` stand for architectures, and `{headers}` for a folder with a header.
    pub flags: &'static [&'static str],
    /// The evidence. The control must show the opposite of each claim.
    pub shows: &'static [Claim],
    /// Rows with the same setting exclude each other. It is the name, unless one is given.
    pub setting: &'static str,
    /// Rows that both probe and control include, so that this one has something to change.
    pub after: &'static [&'static str],
    /// Flags that the control has in place of this row's.
    pub instead: &'static [&'static str],
    /// What the option must leave as it is. Where the control lacks it, the row cannot fail.
    pub keeps: &'static [Claim],
    /// What the flags do to the signs of earlier rows.
    pub also: &'static [Claim],
    /// Signs of earlier rows that can go either way under these flags.
    pub hides: &'static [Sign],
    /// The option allows a change and does not demand it, so any one claim is evidence enough.
    pub is_permission: bool,
    /// It goes into no combination.
    pub is_alone: bool,
    pub stage: Stage,
    pub need: Need,
}

/// Who takes the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Compile,
    /// The linker, as it joins the probe with a unit that it calls.
    Link,
    /// The same, but the control lacks that unit.
    Resolve,
    /// The linker, as it takes the probe alone; the result is then linked with the other unit.
    Library,
}

#[derive(Clone, Copy)]
pub(super) enum Need {
    Nothing,
    /// This version of the runtime compiler.
    Version(u32, u32),
    /// A property of the OpenCL device, and what to say without it.
    Device(fn(&Device) -> bool, &'static str),
}

pub(super) const fn row(
    name: &'static str,
    flags: &'static [&'static str],
    shows: &'static [Claim],
) -> Row {
    Row {
        name,
        flags,
        shows,
        setting: name,
        after: &[],
        instead: &[],
        keeps: &[],
        also: &[],
        hides: &[],
        is_permission: false,
        is_alone: false,
        stage: Stage::Compile,
        need: Need::Nothing,
    }
}

impl Row {
    /// An alternative to the named row.
    pub const fn setting(self, setting: &'static str) -> Self {
        Self { setting, ..self }
    }

    pub const fn after(self, after: &'static [&'static str]) -> Self {
        Self { after, ..self }
    }

    /// Takes back the last of these rows. An option that only asks for the default is tested so,
    /// because without it the probe would show the same.
    pub const fn undoes(self, rows: &'static [&'static str]) -> Self {
        self.after(rows).setting(rows[rows.len() - 1])
    }

    pub const fn instead(self, instead: &'static [&'static str]) -> Self {
        Self { instead, ..self }
    }

    pub const fn keeps(self, keeps: &'static [Claim]) -> Self {
        Self { keeps, ..self }
    }

    pub const fn also(self, also: &'static [Claim]) -> Self {
        Self { also, ..self }
    }

    pub const fn hides(self, hides: &'static [Sign]) -> Self {
        Self { hides, ..self }
    }

    pub const fn permission(self) -> Self {
        Self { is_permission: true, ..self }
    }

    pub const fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }

    pub const fn stage(self, stage: Stage) -> Self {
        Self { stage, ..self.alone() }
    }

    pub const fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }
}

impl Catalog {
    pub fn rows(&self) -> Vec<Row> {
        self.sections.concat()
    }
}
