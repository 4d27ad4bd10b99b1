//! Idioms of shuffles, votes and `__syncwarp`, with full and partial masks.

use super::writer::Writer;

const FULL: &str = "0xffffffffu";

/// The lanes that run an idiom together. They are whole tiles of `width` neighbouring lanes.
struct Party {
    mask: String,
    width: u32,
}

impl Writer {
    /// Opens a block that the lanes of a party enter.
    fn party(&mut self) -> Party {
        let narrow: u32 = self.pick(&[4, 8, 16]);
        let low = (1u32 << narrow) - 1;
        let (guard, mask, width) = match self.rng.u8(..8) {
            0 | 1 => ("true".to_owned(), FULL.to_owned(), 32),
            2 => (self.pick(&["w == 0", "t < 32", "w % 2 == 1"]).to_owned(), FULL.to_owned(), 32),
            3 => ("true".to_owned(), FULL.to_owned(), narrow),
            4 => (format!("lane < {narrow}"), format!("{low:#x}u"), narrow),
            5 => (format!("lane >= {narrow}"), format!("{:#x}u", !low), narrow),
            6 => {
                ("true".to_owned(), format!("({low:#x}u << (lane / {narrow} * {narrow}))"), narrow)
            }
            _ => {
                let guard = format!("lane / {narrow} % 2 == 0");
                let mask = self.fresh();
                self.line(&format!("unsigned {mask} = __ballot_sync({FULL}, {guard});"));
                (guard, mask, narrow)
            }
        };
        let wrong = [(guard.clone(), FULL.to_owned()), (format!("lane <= {narrow}"), mask.clone())];
        let (guard, mask) = self.or_slip((guard, mask), &wrong);
        self.line(&format!("if ({guard}) {{"));
        Party { mask, width }
    }

    /// Orders the accesses of a party, unless it slips.
    fn order(&mut self, Party { mask, .. }: &Party) -> String {
        let right = match self.rng.u8(..6) {
            0 if mask == FULL => "__syncwarp();".to_owned(),
            1 => format!("asm volatile(\"bar.warp.sync %0;\" :: \"r\"({mask}) : \"memory\");"),
            _ => format!("__syncwarp({mask});"),
        };
        let wrong = [
            String::new(),
            format!("v += __shfl_xor_sync({mask}, v, 1);"),
            format!("v += __any_sync({mask}, t & 1);"),
            "__syncwarp(3u << (lane & 30));".to_owned(),
            format!("if (lane != 1) __syncwarp({mask});"),
            format!("if (lane == 1) return; __syncwarp({mask});"),
        ];
        self.or_slip(right, &wrong)
    }

    pub fn syncwarp(&mut self) {
        let (party, array) = (self.party(), self.array());
        let (width, partner) = (party.width, self.partner(party.width));
        let [first, second, third] = [(); 3].map(|()| self.order(&party));
        let exchange = format!("{array}[t] = t + 1; {first}\nv += {array}[{partner}];");
        let text = match self.rng.u8(..5) {
            0 => exchange,
            1 => format!("{}\n{exchange} {second}\n}}", self.counted_loop().0),
            2 => format!(
                "if (t & 1) {{ {array}[t] = t; {first} }} else {{ {array}[t] = -t; {first} }}
v += {array}[{partner}];"
            ),
            3 => {
                let (step, bound) = (self.fresh(), self.or_slip("<", &["<="]));
                format!(
                    "{array}[t] = t; {first}
for (int {step} = {width} / 2; {step} > 0; {step} /= 2) {{
if (lane % {width} {bound} {step}) {array}[t] += {array}[t + {step}];
{second}\n}}"
                )
            }
            _ => format!("{exchange} {second}\n{array}[t] = v; {third}\nv += {array}[t ^ 1];"),
        };
        self.line(&format!("{text}\n}}"));
    }

    pub fn shuffle(&mut self) {
        let (party, array, x) = (self.party(), self.array(), self.fresh());
        let (Party { mask, width }, distance) = (&party, self.rng.u32(1..party.width));
        let shuffle = |kind: &str, of: &str, by: &str| {
            format!("__shfl{kind}_sync({mask}, {of}, {by}, {width})")
        };
        let by = &distance.to_string();
        let text = match self.rng.u8(..5) {
            // A permutation of the threads' numbers gives each an element of its own.
            0 => {
                let right = [shuffle("_xor", "t", by), shuffle("", "t", &format!("lane + {by}"))];
                let wrong = ["", "_up", "_down"].map(|kind| shuffle(kind, "t", by));
                let right = self.pick(&right);
                format!("{array}[{}] = t;", self.or_slip(right, &wrong))
            }
            // At the edge of a tile, a shift gives a lane its own value.
            1 => {
                let slack = self.or_slip(0, &[1]);
                let (kind, inside) = self.pick(&[
                    ("_up", format!("lane % {width} + {slack} >= {by}")),
                    ("_down", format!("lane % {width} + {by} < {width} + {slack}")),
                ]);
                format!("int {x} = {};\nif ({inside}) {array}[{x}] = t;", shuffle(kind, "t", by))
            }
            // A reduction, which one lane of each tile stores.
            2 => {
                let (kind, leaders) = (self.pick(&["_down", "_xor"]), self.or_slip(1, &[2]));
                let guard = self.or_slip("", &["if (lane % 2 == 0) "]);
                format!(
                    "for (int {x} = {width} / 2; {x} > 0; {x} /= 2) {guard}v += {};
if (lane % {width} < {leaders}) {array}[t / {width}] = v + t;",
                    shuffle(kind, "v", &x)
                )
            }
            // One lane tells its tile where to write.
            3 => {
                let base = shuffle("", self.or_slip("t", &["lane", "t / 2"]), "0");
                format!("{array}[{base} + lane % {width}] = t;")
            }
            // A shuffle orders no memory, even if it passes an address.
            _ => format!(
                "{array}[t] = t;\nint {x} = {}; {}\nv += {array}[{x}];",
                shuffle("_xor", "t", by),
                self.order(&party)
            ),
        };
        self.line(&format!("{text}\n}}"));
    }

    pub fn vote(&mut self) {
        let (party, array) = (self.party(), self.array());
        let (Party { mask, width }, wish, votes) = (&party, self.fresh(), self.fresh());
        let condition = match self.rng.bool() {
            true => self.condition(false),
            false => format!("t % {} != 1", self.rng.u8(2..6)),
        };
        self.line(&format!("bool {wish} = {condition};"));
        let ballot = format!("unsigned {votes} = __ballot_sync({mask}, {wish});");
        // The votes of the lane's own tile.
        let tile =
            format!("({votes} >> (lane / {width} * {width}) & {:#x}u)", u32::MAX >> (32 - width));
        let text = match self.rng.u8(..4) {
            // Compaction: the lanes that wish to write take neighbouring elements.
            0 => {
                let guard = self.or_slip(wish.as_str(), &["true"]);
                let base = self.or_slip(format!("t - lane % {width}"), &["0".to_owned()]);
                let rank = format!("__popc({tile} & ((1u << lane % {width}) - 1))");
                format!("{ballot}\nif ({guard}) {array}[{base} + {rank}] = t;")
            }
            // The first lane that wishes to is the leader.
            1 => {
                let is = self.or_slip("==", &[">=", "<="]);
                format!(
                    "{ballot}\nif (lane % {width} {is} __ffs({tile}) - 1) {array}[t / {width}] = t;"
                )
            }
            // The votes are the mask of what the voters do next.
            2 => {
                let inner = self.or_slip(votes.as_str(), &[mask]);
                let leader = format!("__ffs({votes}) - 1");
                format!("{ballot}\nif ({wish}) v += __shfl_sync({inner}, v, {leader});")
            }
            // A vote makes a branch uniform for the party, but not for the group.
            _ => {
                let vote = format!("__{}_sync({mask}, {wish})", self.pick(&["any", "all"]));
                let (guard, order) = (self.or_slip(vote, &[wish]), self.order(&party));
                let order = self.or_slip(order, &["__syncthreads();".to_owned()]);
                let partner = self.partner(*width);
                format!("if ({guard}) {{ {array}[t] = t; {order}\nv += {array}[{partner}]; }}")
            }
        };
        self.line(&format!("{text}\n}}"));
    }
}
