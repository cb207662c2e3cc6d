//! `bindgen-web MODULE FOLDER` does what `wasm-bindgen --target web --out-dir FOLDER MODULE` does,
//! and takes a fraction of that program's time to build.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else {
        return Err("usage: bindgen-web MODULE FOLDER".into());
    };
    Ok(Bindgen::new().input_path(module).web(true)?.generate(folder)?)
}
