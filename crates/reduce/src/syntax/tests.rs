//! The parser, the formatter and rewriting, on whole sources.

use super::*;

fn words(text: &str) -> Vec<&str> {
    lex(text).iter().map(|token| token.text).collect()
}

fn opaque_parts(source: &str) -> Vec<String> {
    let tree = Tree::parse(source);
    tree.root().descendants().filter(|node| node.kind() == Kind::Opaque).map(Node::text).collect()
}

const KERNEL: &str = r#"#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef struct S {
  int a[2], *b;
} T;
__attribute__((noinline)) int f(T *t, const int n);
kernel void k(global int4 *out, int (*rows)[4]) {
  T t = {{1, -2}, (void *)0};
  for (int i = 0; i < 2; i++)
    if (!t.b && -(-i))
      continue;
    else if (i)
      goto end;
    else {
      out[i].xy += (int4)(1, i, 3, 4).zw * (char)-f(&t, sizeof(T));
    }
  do
    t.a[0]--;
  while (i ? 1e-3f : '}');
  end: printf("%d // \"\n", 1);
}
"#;

#[test]
fn c_is_parsed_whole_and_formatted_as_written() {
    assert_eq!(opaque_parts(KERNEL), [""; 0]);
    let squashed = KERNEL.replace("  ", "").replace(";\n", "; /* note */").replace(" = ", "=");
    assert_eq!(format(&squashed), KERNEL);
}

#[test]
fn a_rewrite_keeps_the_layout_of_what_it_leaves() {
    assert_eq!(rewrite(&Tree::parse(KERNEL), []), KERNEL);
    let tree = Tree::parse("int f(int a){ /* why */ return(a)+g(1,2,3);}\n");
    let change = |node: Node| match node.text().as_str() {
        "( a )" => Some(node.becomes([node.child(0).into()])),
        "2" => Some(node.removed()),
        _ => None,
    };
    let changes: Vec<Change> = tree.root().descendants().filter_map(change).collect();
    assert_eq!(rewrite(&tree, &changes), "int f(int a){ /* why */ return a +g(1,3);}\n");
}

#[test]
fn the_usual_cxx_is_parsed_and_the_rest_is_opaque() {
    let source = "namespace n { template <typename T, int N = (2 > 1)> struct A : B<C<T>>, public D {
        A(T x) : v(x), w{1} {} ~A() = default; T &operator[](int i) const { return v < i; } };
        template <typename T> __global__ void k(T *p) { A<T> x(p[0]); auto f = [&](int i) { x[i] = T(); };
        if constexpr (A<T>::b) g<1><<<1, 2>>>(x.template get<0>()); delete p; } }";
    assert_eq!(opaque_parts(source), ["delete p ;"]);
}

#[test]
fn names_resolve_by_scope() {
    let tree = Tree::parse("int a; void f(int b) { a = b; { int a = b; a++; a++; } s.a = 1; }");
    let names = Names::resolve(&tree);
    let uses = |role| names.with_role(role).map(|symbol| symbol.uses.len()).collect::<Vec<_>>();
    assert_eq!((uses(Role::Variable), uses(Role::Parameter)), (vec![1, 2], vec![2]));
}

#[test]
fn deep_nesting_takes_no_stack_and_little_time() {
    let deep = |open: &str, close: &str| {
        format!("void f() {{ {} 1 {}; }}", open.repeat(5000), close.repeat(5000))
    };
    let sources = [
        deep("(", ")"),
        deep("{", "}"),
        deep("1 +", ""),
        deep("if (a)", ""),
        deep("struct s {", "} x y;"),
        deep("({", "}) x;"),
    ];
    let check =
        move || sources.iter().for_each(|source| assert_eq!(words(&format(source)), words(source)));
    std::thread::Builder::new()
        .stack_size(crate::STACK_BYTES)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}
