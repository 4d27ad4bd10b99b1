//! Branches and loops, which are uniform if the whole group takes them alike.

use super::writer::Writer;

impl Writer {
    pub fn branch(&mut self, is_uniform: bool, mut body: impl FnMut(&mut Self)) {
        let condition = self.condition(is_uniform);
        self.line(&format!("if {condition} {{"));
        body(self);
        if self.rng.u8(..3) == 0 {
            self.line("} else {");
            body(self);
        }
        self.line("}");
    }

    /// A loop that ends within a few dozen iterations, and may carry a second variable.
    pub fn repeat(&mut self, is_uniform: bool, mut body: impl FnMut(&mut Self)) {
        let (scope, i, carried) = (self.variables.len(), self.fresh(), self.fresh());
        let [start, limit] =
            [3, 7].map(|mask| format!("(int)({} & {mask})", self.value(1, is_uniform)));
        let (ty, carried_type) = (
            self.pick(&["int", "unsigned", "unsigned char", "long"]),
            self.pick(&["int", "unsigned", "signed char"]),
        );
        let header = match self.rng.u8(..8) {
            0 => format!(
                "{ty} {i} = 1; {i} <= {limit}; {i} {}",
                self.pick(&["*= 2", "<<= 1", "*= 3"])
            ),
            1 => format!(
                "{ty} {i} = {limit}; {i} > 0; {i} {}",
                self.pick(&["/= 2", ">>= 1", "-= 1"])
            ),
            2 => format!(
                "{ty} {i} = {start}; {i} < {limit}; {i} += {}",
                self.pick(&["size", "2", "1 + (m & 1)"])
            ),
            3 => format!("unsigned char {i} = 250 + {start}; {i} != 2; {i}++"),
            4 => format!("int {i} = 0; {i} < n; {i}++"),
            5 => format!("{ty} {i} = 0; {i} < {}; {i}++", self.rng.u8(..4)),
            _ => format!("{ty} {i} = {start}; {i} < {limit}; {i}++"),
        };
        let first = self.value(1, is_uniform);
        self.line(&format!("{carried_type} {carried} = {first};\nfor ({header}) {{"));
        self.variables.extend([(carried.clone(), is_uniform), (i, is_uniform)]);
        body(self);
        let update = match self.rng.u8(..8) {
            0 => {
                format!("if {} {};", self.condition(is_uniform), self.pick(&["break", "continue"]))
            }
            1 => format!("{carried} = 1 - {carried};"),
            2 => format!(
                "if {} {carried} += {};",
                self.condition(is_uniform),
                self.pick(&["2", "size", "-1"])
            ),
            3 => format!("{carried} = {};", self.value(2, is_uniform)),
            4 => format!("{carried} {};", self.pick(&["*= 2", ">>= 1", "/= 2", "^= 1"])),
            _ => format!("{carried} += {};", self.value(1, is_uniform)),
        };
        self.line(&format!("{update}\n}}"));
        self.variables.truncate(scope + 1);
    }
}
