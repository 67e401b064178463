//! Joins styles, scripts and data into one file.
//!
//! Its policy lets the browser run exactly these styles and scripts, and fetch nothing. Text from a
//! profile stands only in the data, the title and the fallback, and in none of them as a raw `<`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;

macro_rules! files {
    ($($name:literal)*) => { &[$(include_str!(concat!("../../page/", $name))),*] };
}

const STYLES: &[&str] = files!("theme.css" "layout.css" "views.css");
/// Scripts become one module, in this order, so their top-level names must differ.
const SHARED: &[&str] = files!(
    "dom.js" "numbers.js" "names.js" "tooltip.js" "tree.js" "flame.js" "table.js" "topdown.js" "shell.js"
    "resources.js"
);
pub const REPORT: &[&str] = files!(
    "data.js" "selection.js" "overview.js" "stacks.js" "regions.js" "functions.js" "heat.js" "source.js"
    "inspector.js" "report.js"
);
pub const COMPARISON: &[&str] = files!("changes.js" "comparison.js");

/// Data up to this size stays readable JSON. More is deflated.
const PLAIN_BYTES: usize = 512 << 10;
/// Higher levels save under a tenth, and take several times as long.
const DEFLATE_LEVEL: u8 = 3;

pub struct Document<'a> {
    pub title: &'a str,
    /// For a browser that runs no scripts.
    pub plain: &'a str,
    /// Those that follow the shared ones.
    pub scripts: &'a [&'a str],
}

impl Document<'_> {
    pub fn with(&self, data: &impl Serialize) -> Vec<u8> {
        let json = serde_json::to_string(data).expect("lists, and maps keyed by numbers or text, are JSON");
        let (kind, data) = if json.len() <= PLAIN_BYTES {
            // JSON has this character only inside strings.
            ("application/json", json.replace('<', "\\u003c"))
        } else {
            let deflated = miniz_oxide::deflate::compress_to_vec_zlib(json.as_bytes(), DEFLATE_LEVEL);
            ("application/zlib", BASE64.encode(deflated))
        };
        let style = joined(STYLES.iter().copied());
        let script = joined(SHARED.iter().chain(self.scripts).copied());
        let [style_hash, script_hash] =
            [&style, &script].map(|text| BASE64.encode(hmac_sha256::Hash::hash(text.as_bytes())));
        let (title, plain, version) = (escaped(self.title), escaped(self.plain), env!("CARGO_PKG_VERSION"));
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="calicore {version}">
<title>{title} · calicore</title>
<style>{style}</style>
</head>
<body>
<noscript><p>This report needs JavaScript. It makes no request.</p><pre>{plain}</pre></noscript>
<script type="module">{script}</script>
<script id="data" type="{kind}">{data}</script>
</body>
</html>
"#
        )
        .into_bytes()
    }
}

/// The lines of the files without their imports, which take one line each, and without indentation.
fn joined<'a>(files: impl Iterator<Item = &'a str>) -> String {
    let lines = files.flat_map(str::lines).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line).trim_start(), "\n"]).collect()
}

fn escaped(text: &str) -> String {
    let text = text.replace(|found: char| found.is_control() && found != '\n', "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_ends_its_element() {
        let hostile = "</title></noscript></script><!--<script>";
        let page = |text| Document { title: text, plain: text, scripts: REPORT }.with(&[text]);
        let tags = |text| page(text).iter().filter(|&&byte| byte == b'<').count();
        assert_eq!(tags(hostile), tags("tame"));
    }

    #[test]
    fn scripts_can_stand_inside_a_page() {
        for file in [SHARED, REPORT, COMPARISON].concat() {
            assert!(!file.contains("</") && !file.contains("<!--"), "{file}");
            assert!(file.lines().all(|line| !line.starts_with("import ") || line.ends_with(';')), "{file}");
        }
    }
}
