use kp_ir::expr::{Expr, Operator, Prefix, Size, assume};
use kp_ir::{Language, Module, Op, ParamId, Scalar, SecondaryMap, Type, Value, eval};

use super::{applicable, read};
use crate::testing::module;

const SIGNATURE: &str = "int n, uint u, char c, ulong big, float f, int p.rows[1], global int out";
/// The bits of those arguments: -7, 8, -1, 2^40, 0.5 and 3.
const ARGUMENTS: [u64; 6] = [0xffff_fff9, 8, 0xff, 1 << 40, 0x3f00_0000, 3];

/// Whether the precondition holds where every launch size is 64. No operation may be undefined.
fn holds(text: &str) -> bool {
    let plain = module(SIGNATURE);
    let module =
        assume(&plain, &plain.kernels[0], &[read(text, &plain.kernels[0], &plain.target).unwrap()]);
    kp_ir::validate(&module).unwrap();
    let function = &module.functions[module.kernels[0].function];
    let mut bits: SecondaryMap<Value, u64> = SecondaryMap::new();
    function.values.keys().for_each(|value| bits[value] = function.constant(value).unwrap_or(0));
    function.params().iter().zip(ARGUMENTS).for_each(|(&param, value)| bits[param] = value);
    for inst in function.insts() {
        let ty = |value| function.type_of(value);
        let result = match inst.op {
            Op::Assume(condition) if bits[condition] == 0 => return false,
            Op::Assume(_) => continue,
            Op::Query(..) => 64,
            Op::Unary(op, a) => eval::unary(op, ty(a), bits[a]),
            Op::Binary(op, a, b) => {
                assert!(eval::binary_is_defined(op, ty(a), bits[a], bits[b]), "{text}");
                eval::binary(op, ty(a), bits[a], bits[b])
            }
            Op::Compare(op, a, b) => eval::compare(op, ty(a), bits[a], bits[b]).into(),
            Op::Cast(op, a) => eval::cast(op, ty(a), ty(inst.results[0]), bits[a]),
            Op::Select(condition, a, b) => bits[if bits[condition] != 0 { a } else { b }],
            _ => panic!("a precondition has {inst:?}"),
        };
        bits[inst.results[0]] = result;
    }
    true
}

const TRUE: [&str; 22] = [
    "n == -7 && n < 0",
    "n > u",
    "(long)n < u && n > big",
    "c == -1 && (unsigned char)c == 255 && c + 1 == 0",
    "1 + 2 * 3 == 7 && 7 - 2 - 1 == 4 && (1 | 2 ^ 3 & 2) == 1",
    "n / 2 == -3 && n % 2 == -1 && n >> 1u == -4",
    "1 << 3ul == u && sizeof(long long) == 8",
    "u - 9 == UINT_MAX && -u == 4294967288",
    "-1 < 2147483648 && -1 > 0x80000000 && 010 == 8",
    "f < 1 && f == .5f && -f < 0 && (int)(f * 5) == 2 && 1e+1 == 10 && 0x1p-1 == f",
    "(n < 0 ? u : n) == 8 && (0 ? 1 : 0 ? 2 : 3) == 3",
    "!n == 0 && ~n == 6 && (3 > 2 > 1) == 0 && (bool)big",
    "p . rows [1] == 3",
    "blockDim.x * gridDim.y == 4096 && hipBlockDim_z == 64 && warpSize == 32",
    "get_global_size(0) - 65 > 0 && get_num_groups(2) == get_local_size(1)",
    "__is_pow2(u) && !__is_pow2(0) && !__is_pow2(6) && !__is_pow2(INT_MIN)",
    "min(n, 1) == -7 && max(n, 1u) > 1 && abs(n) == 7 && __mod_pow2(13, 8) == 5",
    "__implies(n > 0, 1 / (n + 7)) && __ite(u, 1, 0)",
    "n < 0 || n * INT_MAX > 0",
    "n == -7 ? 1 : 5 % (n + 7)",
    "!(n > 0 && (u || INT_MIN / c))",
    "(uint64_t)c == ULONG_MAX && (int16_t)65535 == -1",
];

#[test]
fn expressions_mean_what_they_do_in_c() {
    for text in TRUE {
        assert!(holds(text), "{text}");
        assert!(!holds(&format!("!({text})")), "not {text}");
    }
    assert!(!holds("5 / (n + 7) == 0"), "a division by zero is no launch");
}

#[test]
fn faults_are_named_with_their_column() {
    let module = module(SIGNATURE);
    let deep = format!("{}n", "(".repeat(100_000));
    let long = "n + ".repeat(100_000) + "n";
    for (text, message) in [
        ("n > m", "column 5: `m` is no scalar argument or launch size; the choices are `n`, `u`"),
        ("out != 0", "`out` is no scalar"),
        ("threadIdx.x < 3", "`threadIdx.x` is no scalar"),
        ("n = 3", "to compare, write `==`"),
        ("(n > 3", "expected `)` at the end"),
        ("", "expected a value"),
        ("f % 2", "`%` needs integers"),
        ("09 < n", "`09` is not a number"),
        ("get_local_size(u)", "takes the number 0, 1 or 2"),
        ("sqrt(f)", "`sqrt` with these 1 arguments is not known"),
        (&deep, "nests more than"),
        (&long, "nests more than"),
    ] {
        let error = read(text, &module.kernels[0], &module.target).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_precondition_goes_to_the_kernels_that_have_its_names() {
    let (first, second) = (module("int n"), module("int m"));
    let all = [&first.kernels[0], &second.kernels[0]];
    let texts = ["n > 0", "m > blockDim.x", "typo > 0"].map(str::to_owned);
    assert_eq!(applicable(&texts, all[0], &all, &first.target), ["n > 0", "typo > 0"]);
}

#[test]
fn an_argument_hides_a_type_of_its_name() {
    let module = module("int half");
    let expr = read("(half + 1) / (half) > 0", &module.kernels[0], &module.target).unwrap();
    assert_eq!(
        expr.display(&module.kernels[0], &module.target).to_string(),
        "(half + 1) / half > 0"
    );
}

/// Its constants are ones that read back as a single literal of their own type.
fn random(rng: &mut fastrand::Rng, module: &Module, depth: u32) -> Expr {
    let scalars = [Scalar::INT, Scalar::UINT, Scalar::LONG, Scalar::ULONG];
    let (scalar, kind) = (scalars[rng.usize(..4)], rng.u8(..if depth == 0 { 3 } else { 10 }));
    let pick = rng.usize(..);
    let mut operand = || random(rng, module, depth - 1);
    match kind {
        0 => Expr::constant(scalar, (pick as u64 & scalar.ty.mask()) >> (1 + pick % 63)),
        1 => Expr::param(&module.kernels[0], ParamId(pick % 4)).unwrap(),
        2 => {
            let size = [Size::Local(1), Size::Groups(2), Size::Offset(0), Size::Dimensions];
            let language = [Language::OpenCl, Language::Cuda][pick / 4 % 2];
            Expr::size_in(size[pick % 4], language, &module.target)
        }
        3 => operand().cast(Scalar { ty: [scalar.ty, Type::I8, Type::I16][pick % 3], ..scalar }),
        4 => {
            let all = [
                Prefix::Not,
                Prefix::Negate,
                Prefix::Complement,
                Prefix::Abs,
                Prefix::IsPowerOfTwo,
            ];
            operand().unary(all[pick % all.len()])
        }
        5 => operand().choose(operand(), operand()),
        _ => {
            let all = [Operator::LEVELS.concat(), vec![Operator::Min, Operator::Max]].concat();
            operand().binary(all[pick % all.len()], operand())
        }
    }
}

#[test]
fn a_printed_expression_reads_back() {
    let (module, mut rng) = (module(SIGNATURE), fastrand::Rng::with_seed(1));
    let (kernel, target) = (&module.kernels[0], &module.target);
    for _ in 0..5000 {
        let expr = random(&mut rng, &module, 4);
        let text = expr.display(kernel, target).to_string();
        assert_eq!(read(&text, kernel, target).unwrap(), expr, "{text}");
    }
}
