//! Builds the library that tells the guard of a confined server's refused files.

use std::env;
use std::error::Error;
use std::path::Path;

const SOURCE: &str = "instrumentation/refusals.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let library = Path::new(&env::var("OUT_DIR")?).join("refusals.so");
    let mut compiler = cc::Build::new().opt_level(2).debug(false).try_get_compiler()?.to_command();
    compiler.args(["-shared", "-s", "-fno-builtin", SOURCE, "-ldl", "-o"]).arg(library);
    if !compiler.status()?.success() {
        return Err(format!("{SOURCE} could not be compiled").into());
    }
    Ok(())
}
