use super::{Gap, Script, UNKNOWN};

/// Its calls, with `?` for what is unknown.
fn calls(source: &str) -> (String, Vec<Gap>) {
    let script = Script::read(source);
    let calls: Vec<_> = script.calls.iter().map(|it| format!("{}{}", it.name, it.arguments)).collect();
    (calls.join(" ").replace(UNKNOWN, "?").replace('"', ""), script.gaps)
}

#[test]
fn what_the_text_decides_is_known() {
    for (source, expected) in [
        (
            "// @exec: {}\ntext(await tools.a({n: -1.5, 'b c': [true, null], d: `x${1}`}))",
            "a{n:-1.5,b c:[true,null],d:x1}",
        ),
        (r"await t\u006fols['a' + '\x62']?.(); text('tools.c()') // tools.d()", "ab{}"),
        (
            "const p = ['x', 'y'].join('-'); tools.a(p); tools.b(String.raw`\\d${p}`)",
            r"a{input:x-y} b{input:\\dx-y}",
        ),
        ("const cs = ['x', 'y']; cs.map((c, i) => text(cs[i], tools.a({c})))", "a{c:x} a{c:y}"),
        ("for (const [n, {c}] of [['a', {c: 1}], ['b', {c: 2}]]) tools[n]({c})", "a{c:1} b{c:2}"),
        (
            "for (const [i, j] of [{c: 1, d: 2}].entries()) text(r[i], tools.a({c: j.c, d: j.d}))",
            "a{c:1,d:2}",
        ),
        ("const o = {c: 1}; tools.a({...o, d: z ? 2 : 3})", "a{c:1,d:2} a{c:1,d:3}"),
        ("const c = 'x'; { const c = 'y'; tools.a({c}) } tools.b({c})", "a{c:y} b{c:x}"),
        ("for (let i = 0; i < r.length; i++) text(r[i], r[i + 1], r[r.length - 1], r['k'])", ""),
    ] {
        assert_eq!(calls(source), (expected.to_owned(), Vec::new()), "{source}");
    }
}

#[test]
fn a_value_that_could_have_changed_is_unknown() {
    for (source, expected) in [
        ("tools.a({c: 'ls ' + load('k'), d: 1})", "a{c:ls ?,d:1}"),
        ("let c = 'x'; c = 'y'; tools.a({c})", "a{c:?}"),
        ("let c = 'x'; [c] = z; tools.a({c})", "a{c:?}"),
        ("let c = 'x'; ({c} = z); tools.a({c})", "a{c:?}"),
        ("let c = 'x'; for (c of z) tools.a({c})", "a{c:?}"),
        ("let c = 'x'; ((d = (c = 'y')) => { let c })(); tools.a({c})", "a{c:?}"),
        ("const c = 'x'; (() => { { var c = 'y' } tools.a({c}) })()", "a{c:?}"),
        ("const c = 'x'; (c => tools.a({c}))('y')", "a{c:?}"),
        ("const o = {c: 'x'}; o.c = 'y'; tools.a(o)", "a{?:?}"),
        ("const o = {c: ['x']}; o.c.push('y'); tools.a(o)", "a{?:?}"),
        ("const o = {c: 'x'}; Object.assign(o, z); tools.a({c: o.c})", "a{c:?}"),
        ("const {k: o, k: p} = {k: {c: 'x'}}; p.c = 'y'; tools.a(o)", "a{?:?}"),
        ("const {k: o, ...r} = z; tools.a(o)", "a{?:?}"),
        ("const l = ['x']; l.push('y'); l.map(c => tools.a({c}))", "a{c:?}"),
        ("['x', 'x'].map((c, i, l) => { l.fill('y'); tools.a({c}) })", "a{c:?}"),
        ("const l = [{c: 'x'}]; for (const _ of z) l.filter(o => tools.a(o)).pop().c = 'y'", "a{?:?}"),
        ("String.raw = f; tools.a({c: String.raw`x`})", "a{c:?}"),
        ("String = f; tools.a({c: String.raw`x`})", "a{c:?}"),
        ("tools.a({c: 'x', ...z})", "a{c:x,?:?}"),
        ("tools.a({get c() { return 'y' }})", "a{?:?}"),
        ("const f = tools.a; f({c: 'x'})", "a{?:?}"),
    ] {
        let (calls, gaps) = calls(source);
        assert!(
            calls == expected && matches!(gaps[..], [Gap::Arguments { .. }]),
            "{source}: {calls} {gaps:?}"
        );
    }
}

#[test]
fn any_other_way_to_a_tool_is_named() {
    let doubling: String = (0..60).map(|at| format!("const v{} = v{at} + v{at};", at + 1)).collect();
    for source in [
        "tools[load('k')]()",
        "const {a} = tools; a()",
        "globalThis['too' + 'ls'].a()",
        "eval('tools.a()')",
        "text.constructor('tools.a()')()",
        "const {constructor: f} = text",
        "text['constr' + 'uctor']",
        "text[atob(z)]",
        "const {[z]: f} = text",
        "let i = 0; i = z; text[i]",
        "new Map(z).forEach((_, i) => text[i])",
        "({map: f => f(0, z)}).map((_, i) => text[i])",
        "tools.a({c: 'x', toJSON: () => z})",
        "await import('tools.js')",
        "tools.a(",
        &format!("const v0 = 'x'; {doubling} tools.a(v60)"),
    ] {
        let gaps = calls(source).1;
        assert!(gaps.iter().any(|it| !matches!(it, Gap::Arguments { .. })), "{source}: {gaps:?}");
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for (open, close) in [("(", ")"), ("[", "]"), ("!", ""), ("{a:", "}"), ("new ", ""), ("`${", "}`")] {
        let source = format!("z = {}tools.a(){}", open.repeat(5000), close.repeat(5000));
        assert_eq!(Script::read(&source).calls.len(), 1, "{open}");
        assert!(!Script::read(&format!("z = {}", open.repeat(5000))).gaps.is_empty(), "{open}");
    }
}

#[test]
fn what_would_take_quadratic_time_is_not_read() {
    for (open, close) in
        [("(a=", ")"), ("(a,b/**/=", ")"), ("({a=", "}={})"), ("async([a=", "])"), ("a=>", "")]
    {
        let source = format!("z = {}0{}", open.repeat(2000), close.repeat(2000));
        let gaps = Script::read(&source).gaps;
        assert!(matches!(&gaps[..], [Gap::Tools(why)] if why.contains(" too ")), "{open}: {gaps:?}");
    }
    let patch = "+  const all = list.map((it, at) => f({ it, n: (at + 1) * 2 }));\n".repeat(2000);
    assert_eq!(Script::read(&format!("tools.apply_patch(`{patch}`)")).gaps, []);
}
