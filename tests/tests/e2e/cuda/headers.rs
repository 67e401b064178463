//! Our numbers against NVIDIA's own headers.
//!
//! The headers are those of the wheels in `CALICORE_PYTHON`. `CALICORE_TEST_CUPTI` names other releases, between
//! colons: folders that `pip install --target` has filled, or toolkits. The other tests take the first.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use calicore_tests::{Outcome, Scene, checkout, skip};

#[path = "../../../../adapters/src/cuda/abi.rs"]
#[expect(dead_code, reason = "the text for messages is not checked")]
mod abi;

/// Under a release's top, the folders that may have `include` and `lib`.
const PARTS: [&str; 6] = [
    "nvidia/cuda_cupti",
    "nvidia/cuda_cupti/extras/CUPTI",
    "nvidia/cuda_runtime",
    "nvidia/cu13",
    "extras/CUPTI",
    ".",
];

/// One release of CUPTI, with the runtime's headers.
pub struct Release(PathBuf);

impl Release {
    /// Reports a skip if there is none.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Release>> = LazyLock::new(|| {
            if let Some(tops) = std::env::var_os("CALICORE_TEST_CUPTI") {
                return std::env::split_paths(&tops).map(Release).collect();
            }
            let mut python = Command::new(std::env::var_os("CALICORE_PYTHON").unwrap_or("python3".into()));
            let found =
                python.args(["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]).output();
            let release = found.map(|found| Release(String::from_utf8_lossy(&found.stdout).trim().into()));
            release
                .into_iter()
                .filter(|release| release.file("include", "cupti_activity.h").is_some())
                .collect()
        });
        if ALL.is_empty() {
            skip("nvidia-cuda-cupti-cu12 is not installed");
        }
        &ALL
    }

    /// The first whose name starts with `name`.
    pub fn file(&self, folder: &str, name: &str) -> Option<PathBuf> {
        let entries =
            PARTS.iter().filter_map(|part| self.0.join(part).join(folder).read_dir().ok()).flatten();
        entries
            .flatten()
            .find(|entry| entry.file_name().to_string_lossy().starts_with(name))
            .map(|it| it.path())
    }

    /// For the compiler: the headers, and as macros the types that they give to each kind of record.
    pub fn flags(&self) -> String {
        let header = self.file("include", "cupti_activity.h").expect("the release has cupti_activity.h");
        let (text, mut flags) = (std::fs::read_to_string(header).unwrap(), String::new());
        for name in ["KERNEL", "MEMCPY", "MEMCPY2", "MEMSET", "DEVICE"] {
            // The comment above a kind ends with its type.
            let kind = format!("  CUPTI_ACTIVITY_KIND_{} ", name.replace("KERNEL", "CONCURRENT_KERNEL"));
            let (before, _) = text.split_once(&kind).unwrap();
            let from_type = &before[before.rfind("CUpti_Activity").unwrap()..];
            let end = from_type.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap();
            write!(flags, " -D{name}={}", &from_type[..end]).unwrap();
        }
        let ours = checkout().join("tests/programs/cuda");
        for folder in PARTS.iter().map(|part| self.0.join(part).join("include")).chain([ours]) {
            write!(flags, " -isystem {}", folder.display()).unwrap();
        }
        flags
    }
}

/// Conditions in C.
fn claims() -> Vec<String> {
    let mut claims = Vec::new();
    macro_rules! constants {
        ($($name:ident)*) => { $(claims.push(format!("CUPTI_{} == {}", stringify!($name), abi::$name));)* };
    }
    constants!(SUCCESS ERROR_MAX_LIMIT_REACHED ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED API_ENTER);
    constants!(CB_DOMAIN_DRIVER_API CB_DOMAIN_RUNTIME_API CB_DOMAIN_RESOURCE CB_DOMAIN_SYNCHRONIZE);
    constants!(CBID_RESOURCE_CONTEXT_CREATED CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    constants!(CBID_RESOURCE_STREAM_CREATED CBID_RESOURCE_STREAM_DESTROY_STARTING);
    constants!(CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED);
    constants!(ACTIVITY_KIND_MEMCPY ACTIVITY_KIND_MEMCPY2 ACTIVITY_KIND_MEMSET ACTIVITY_KIND_DEVICE);
    constants!(ACTIVITY_KIND_CONCURRENT_KERNEL ACTIVITY_FLAG_FLUSH_FORCED);
    for (number, name) in abi::DIRECTIONS.iter().enumerate() {
        let name = name.trim_matches(['<', '>']).to_uppercase();
        claims.push(format!("CUPTI_ACTIVITY_MEMCPY_KIND_{name} == {number}"));
    }
    for api in ["RUNTIME", "DRIVER"] {
        claims.push(format!("CUPTI_{api}_TRACE_CBID_SIZE <= {}", abi::CALLBACK_IDS));
    }
    let mut field = |record: &str, name: &str, offset: usize, bytes: usize| {
        claims.push(format!(
            "offsetof({record}, {name}) == {offset} && sizeof(({record} *)0)->{name} == {bytes}"
        ));
    };
    let layouts = [
        ("KERNEL", abi::KERNEL),
        ("MEMCPY", abi::MEMCPY),
        ("MEMSET", abi::MEMCPY),
        ("MEMCPY2", abi::MEMCPY2),
    ];
    for (record, layout) in layouts {
        field(record, "kind", 0, 4);
        field(record, "start", layout.start, 8);
        field(record, "end", layout.end, 8);
        field(record, "deviceId", layout.device, 4);
        field(record, "streamId", layout.stream, 4);
        field(record, "correlationId", layout.correlation, 4);
    }
    field("KERNEL", "name", abi::KERNEL_NAME, 8);
    ["MEMCPY", "MEMCPY2"].into_iter().for_each(|record| field(record, "copyKind", abi::COPY_KIND, 1));
    ["MEMCPY", "MEMCPY2", "MEMSET"].into_iter().for_each(|record| field(record, "bytes", abi::BYTES, 8));
    field("DEVICE", "id", abi::DEVICE_ID, 4);
    field("DEVICE", "uuid", abi::DEVICE_UUID, 16);
    field("DEVICE", "isCudaVisible", abi::DEVICE_IS_CUDA_VISIBLE, 1);
    field("CUpti_CallbackData", "callbackSite", offset_of!(abi::CallbackData, site), 4);
    field("CUpti_CallbackData", "functionName", offset_of!(abi::CallbackData, function_name), 8);
    field("CUpti_CallbackData", "symbolName", offset_of!(abi::CallbackData, symbol_name), 8);
    field("CUpti_CallbackData", "correlationId", offset_of!(abi::CallbackData, correlation), 4);
    for (record, stream) in
        [("CUpti_SynchronizeData", "stream"), ("CUpti_ResourceData", "resourceHandle.stream")]
    {
        field(record, "context", offset_of!(abi::Handles, context), 8);
        field(record, stream, offset_of!(abi::Handles, stream), 8);
    }
    claims
}

#[test]
fn layouts_constants_and_functions_are_nvidias() {
    let assertions = |claims: &[String]| -> String {
        claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n")).collect()
    };
    let of_state = [
        format!("CUPTI_CB_DOMAIN_STATE == {}", abi::CB_DOMAIN_STATE),
        format!("CUPTI_CBID_STATE_FATAL_ERROR == {}", abi::CBID_STATE_FATAL_ERROR),
        "offsetof(CUpti_StateData, notification.result) == 0".to_owned(),
    ];
    // The stand-in defines each function that we call, so its compiler compares their types with the headers'.
    let source = format!(
        "#include \"stand_in.c\"\n#include <stddef.h>\n{}#if CUPTI_API_VERSION >= {}\n{}#endif\n\
         int main(void) {{ printf(\"version %d\", CUPTI_API_VERSION); }}\n",
        assertions(&claims()),
        abi::FIRST_WITH_STATE,
        assertions(&of_state)
    );
    for release in Release::all() {
        let (scene, flags) = (Scene::new(), release.flags());
        std::fs::write(scene.path("check.c"), &source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["check.c", "-o", "check", "-pthread"]).args(flags.split_whitespace());
        Outcome::of(compiler.current_dir(scene.path(""))).success();
        let version = scene.shell("./check").success().number("version") as u32;
        let types: Vec<_> = flags.split(" -isystem").take(1).collect();
        println!("{}: version {version}{}", Path::display(&release.0), types[0]);
        assert!(
            abi::is_checked(version),
            "the numbers hold for version {version}, which abi.rs does not list"
        );
    }
}
