use super::{Project, write};

const HANDLE: &str = "function handle(line) { if (line === 'a') return 'yes'; return 'no' }";
const COMMONJS_LINES: &str = "require('readline').createInterface(process.stdin)";

fn commonjs_server(reply: &str) -> String {
    format!("{HANDLE}\n{COMMONJS_LINES}.on('line', line => {reply})")
}

#[test]
fn branches_differ_however_the_server_is_loaded() {
    let commonjs = commonjs_server("console.log(handle(line))");
    let esm = format!(
        "import {{ createInterface }} from 'readline'\n{HANDLE}
        for await (const line of createInterface(process.stdin)) console.log(handle(line))"
    );
    let worker = format!(
        "const {{ Worker, parentPort }} = require('worker_threads'); {HANDLE}
        if (parentPort) parentPort.on('message', line => parentPort.postMessage(handle(line)))
        else {{
            const worker = new Worker(__filename).on('message', console.log)
            {COMMONJS_LINES}.on('line', line => worker.postMessage(line)).on('close', process.exit)
        }}"
    );
    let parent = "require('child_process').spawn('node', ['esm.mjs'], { stdio: 'inherit' })";
    let direct = commonjs_server("require('fs').writeSync(1, handle(line) + '\\n')");
    let files = [
        ("commonjs.js", commonjs.as_str()),
        ("esm.mjs", &esm),
        ("mixed.mjs", "import './commonjs.js'"),
        ("command", &format!("#!/usr/bin/env node\n{commonjs}")),
        ("saved.js", &format!("\u{feff}{}", commonjs.replace('\n', "\r\n"))),
        ("direct.js", &direct),
        ("worker.js", &worker),
        ("parent.js", parent),
    ];
    let mut project = Project::new(&files);
    assert!(project.instrumentation.warnings.is_empty());
    for (name, _) in files {
        project.assert_tells_branches_apart(&format!("node {name}"));
    }
}

#[test]
fn dependencies_give_no_slots() {
    let server = commonjs_server("console.log(handle(line))");
    let mut project = Project::new(&[
        ("main.js", "require('library')"),
        ("node_modules/library/index.js", &server),
        ("same-text.js", &server),
    ]);
    assert!(project.slots("node main.js", &["a"])[0].is_empty());
}

#[test]
fn tricky_syntax_behaves_as_before() {
    let source = r#"#!/usr/bin/env node
const log = console.log
function strict() { 'use strict'
  return this }
function dangling(a, b) { if (a) if (b) return 1; else return 2
  return 3 }
let n = 0
const curried = a => b => {} // The next line is a statement of its own.
[1, 2].forEach(x => log(x))
const bump = () => n++
(function () { log('called') })()
outer: for (const i of [0, 1]) for (;;) if (i) break outer; else continue outer
do n++; while (n < 3) log(n)
switch (n) { case 3: case 4: log('falls'); default: log('through') }
try { null.x } catch { log('é', new Error().stack.match(/tricky.js:(\d+)/)[1]) }
class Base { static x = n ? () => ({}) : null; #y = n ?? 1; get y() { return this.#y } }
class Derived extends Base { constructor() { super() } }
function* generate() { n ? yield 1 : yield
  `a statement` }
function Asm() { 'use asm'; function f() { return 1 } return { f: f } }
with (new Proxy({}, { has(_, name) { log(name) } })) if (n) n++
let named; named ||= () => {}
const portable = x => { if (x) return x > 1 ? 'many' : 'one' }
log(strict(), dangling(1, 0), dangling(0, 0), new Derived().y, [...generate()], Asm().f())
log(named.name, require('vm').runInNewContext(`(${portable})(2)`), Object.keys(globalThis))
log(require('fs').readFileSync(__filename, 'utf8'), require.main === module)
if (n) return
"#;
    let (output, slots) = Project::new(&[("tricky.js", source)]).assert_unchanged("node tricky.js");
    assert!(output.ends_with(" true\n"), "{output}");
    assert!(slots.len() > 20);
}

#[test]
fn named_exports_of_compiled_commonjs_are_still_found() {
    let compiled = r#"
0 && (module.exports = { c });
var _inner = require("./inner.cjs");
Object.defineProperty(exports, "a", { enumerable: true, get: function () { return _inner.b; } });
Object.keys(_inner).forEach(function (key) {
  if (key === "default" || key === "__esModule") return;
  exports[key] = _inner[key];
});
exports["c" + ""] = 2;
"#;
    let mut project = Project::new(&[
        ("inner.cjs", "exports.b = 1"),
        ("compiled.cjs", compiled),
        ("main.mjs", "import { a, b, c } from './compiled.cjs'; console.log(a, b, c)"),
    ]);
    assert_eq!(project.assert_unchanged("node main.mjs").0, "1 1 2\n");
}

#[test]
fn a_file_that_changed_since_it_was_rewritten_runs_as_it_is_now() {
    let mut project = Project::new(&[("main.js", "if (1) console.log('old')")]);
    write(&project.folder().join("main.js"), b"if (1) console.log('new')");
    assert_eq!(project.assert_unchanged("node main.js"), ("new\n".into(), vec![]));
}

#[test]
fn unparsable_and_deeply_nested_scripts_cost_only_a_warning() {
    let mut project = Project::new(&[
        ("broken.js", "if ("),
        ("deep.js", &"[".repeat(2_000_000)),
        ("main.js", "if (1) console.log('ran')"),
    ]);
    let warnings = &project.instrumentation.warnings;
    assert!(warnings[0].contains("broken.js and 1 more"), "{warnings:?}");
    assert!(!project.assert_unchanged("node main.js").1.is_empty());
}

#[test]
fn typescript_is_rewritten_with_its_types_and_enums_intact() {
    let source = "enum E { A = 1 || 2 }\nconst f = <T,>(x: T): T => x as T";
    let rewritten = Project::new(&[("main.ts", source)]);
    let (folder, _) = &rewritten.instrumentation.mounts()[0];
    let digest = <sha2::Sha256 as sha2::Digest>::digest(source);
    let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let copy = std::fs::read_to_string(folder.join(name + ".ts")).unwrap();
    assert!(copy.starts_with("enum E { A = 1 || 2 }\nconst f = <T,>(x: T): T => (typeof "));
    assert!(copy.ends_with(",x as T)"));
}
