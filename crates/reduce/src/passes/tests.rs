//! What each pass makes of a small source when all of its first choices hold.

use super::*;
use crate::syntax::format;

#[track_caller]
fn check(name: &str, before: &str, after: &str) {
    let pass = PASSES.iter().find(|pass| pass.name == name).unwrap();
    assert_eq!(format(&with_subject(before, |subject| applied(subject, pass))), format(after));
}

#[test]
fn unused_things_go_with_all_that_only_they_use() {
    check(
        "unused declarations",
        "struct U { int u; }; struct S { int a; struct U b; int *c; int d; };
        int g(void); int h(void) { return g(); } int g(void) { return 1; }
        kernel void other(void) {}
        kernel void k(global int *o) { int i, j = 2, l; struct S s[1] = {{1, {2}, &s[0].a, 4}}; *o = s[0].d + j; }",
        "struct S { int d; }; kernel void k(global int *o) { int j = 2; struct S s[1] = {{4}}; *o = s[0].d + j; }",
    );
}

#[test]
fn a_macro_keeps_what_it_names() {
    let source =
        "#define G g()\nint g(void) { return 1; } kernel void k(global int *o) { *o = G; }";
    check("unused declarations", source, source);
}

#[test]
fn parameters_go_with_their_arguments() {
    check(
        "unused parameters",
        "int f(int a, int b, int c) { return b; } void g(void) { f(1, f(2, 3, 4), 5); }",
        "int f(int b) { return b; } void g(void) { f(f(3)); }",
    );
}

#[test]
fn a_result_that_nothing_takes_goes() {
    check(
        "unused results",
        "static int *f(int *p) { if (p) return p; return 0; } void g(void) { f(0); }",
        "static void f(int *p) { if (p) { p; return; } 0; } void g(void) { f(0); }",
    );
}

#[test]
fn inlinings_compose() {
    check(
        "inlining",
        "int f(int a) { a++; return a; } kernel void k(int c) { if (c) c = f(c) + ({ int b = 2; b; }); }",
        "kernel void k(int c) { if (c) { int b = 2; { int a = c; a++; c = (a) + (b); } } }",
    );
}

#[test]
fn a_chain_of_constant_operands_goes_at_once() {
    check(
        "constant operands",
        "void f(int a) { a = max(1, (char)(2 * -a + 3)); }",
        "void f(int a) { a = ((a)); }",
    );
}

#[test]
fn parentheses_that_matter_stay() {
    check(
        "parentheses",
        "void f(int a) { (a) = (a - (a - 1)) * (a[(0)]) + (*a).b + g((a, a), (a + 1)); }",
        "void f(int a) { a = (a - (a - 1)) * a[0] + (*a).b + g((a, a), a + 1); }",
    );
}

#[test]
fn copies_are_propagated_but_variables_are_not() {
    check(
        "copies",
        "void f(int *o) { int a = 1, b = 2, c; b++; c = a; *o = *&c + a + b; }",
        "void f(int *o) { int b = 2; b++; int c = (1); *o = c + (1) + b; }",
    );
}

#[test]
fn a_value_goes_straight_to_the_last_store() {
    check(
        "shortcuts",
        "kernel void k(global int *o, global int *p) { *p = f(); *o = p[0] + 1; }",
        "kernel void k(global int *o, global int *p) { 0; *o = f(); }",
    );
}

#[test]
fn arrays_and_records_of_one_field_become_scalars() {
    check(
        "arrays",
        "void f(int i) { int a[2] = {5, 6}; g(a[i], a); }",
        "void f(int i) { int a = 5; g(a, (&a)); }",
    );
    check(
        "wrapper types",
        "typedef long L; struct S { int f; }; L g(struct S s, struct S *p) { return s.f + p->f; }",
        "long g(int s, int *p) { return s + (*p); }",
    );
}

#[test]
fn names_get_short_and_distinct_but_the_launch_keeps_its_own() {
    check(
        "names",
        "struct Big { int field; }; kernel void k(int size) { int a = size; { struct Big a; a.field = 1; } }",
        "struct A { int b; }; kernel void k(int size) { int a = size; { struct A c; c.b = 1; } }",
    );
}

#[test]
fn a_template_takes_the_arguments_of_its_use() {
    check(
        "templates",
        "template <class T, int N = 2> struct A { T v[N]; }; template <> struct A<char> {}; A<long> a;",
        "struct A { long v[2]; }; A a;",
    );
}

#[test]
fn namespaces_classes_and_aliases_dissolve() {
    check(
        "namespaces",
        "namespace n { int a; } using namespace n; int b = n::a;",
        "int a; int b = a;",
    );
    check(
        "classes",
        "class A { int v; public: A() {} int f() const { return v; } }; int g() { A a; return a.f(); }",
        "int v; int f() { return v; } int g() { return f(); }",
    );
    check(
        "aliases",
        "template <class T> struct A { using W = long; static constexpr int n = 2; }; typename A<int>::W w = A<int>::n;",
        "template <class T> struct A { }; long w = (2);",
    );
}
