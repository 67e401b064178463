//! The OpenMP runtimes and the other OMPT tools in the process. A runtime has room for one tool.

use std::ffi::{CStr, CString, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;

use calicore_os::Scope;

use crate::loaded::{Object, any_object, is_defined};

const START_TOOL: &CStr = c"ompt_start_tool";
/// LLVM's runtime and its relatives define it, and GNU's does not.
const LLVM_FORK: &CStr = c"__kmpc_fork_call";
const GNU_FORK: &CStr = c"GOMP_parallel";

type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> *mut c_void;

/// The arguments of `ompt_start_tool`.
#[derive(Clone, Copy)]
pub struct Request {
    version: c_uint,
    runtime: *const c_char,
}

/// A tool that has accepted.
pub struct OtherTool {
    /// Its answer for the runtime.
    pub answer: *mut c_void,
    /// Where it was found, for a message.
    pub origin: String,
}

impl Request {
    /// # Safety
    /// The arguments are the runtime's, whose call lasts as long as the result is used.
    pub unsafe fn new(version: c_uint, runtime: *const c_char) -> Self {
        Self { version, runtime }
    }

    /// The answer of the definition that ours hides. The runtime's own asks the next in turn.
    pub fn pass_on(self) -> *mut c_void {
        self.ask(&Scope::NEXT)
    }

    /// Starts the first other tool that the runtime would find without us, in the runtime's order.
    pub fn start_other(self) -> Option<OtherTool> {
        let answer = self.pass_on();
        if !answer.is_null() {
            return Some(OtherTool { answer, origin: "a loaded library".to_owned() });
        }
        let listed = std::env::var_os("OMP_TOOL_LIBRARIES").unwrap_or_default();
        let listed = listed.as_bytes().split(|&byte| byte == b':').filter(|name| !name.is_empty());
        // LLVM's runtime tries its race detector last, which accepts only under the thread sanitizer.
        let archer = is_defined(c"__tsan_init").then_some(&b"libarcher.so"[..]);
        listed.chain(archer).find_map(|name| self.load(name))
    }

    fn load(self, name: &[u8]) -> Option<OtherTool> {
        let origin = format!("{:?}", CString::new(name).ok()?);
        let library = Scope::open(OsStr::from_bytes(name), libc::RTLD_LAZY).ok()?;
        let answer = self.ask(&library);
        (!answer.is_null()).then(|| {
            library.keep();
            OtherTool { answer, origin }
        })
    }

    fn ask(self, scope: &Scope) -> *mut c_void {
        // SAFETY: the standard gives the name this type, and see `new`.
        unsafe {
            let start = std::mem::transmute::<*mut c_void, Option<StartTool>>(scope.address(START_TOOL));
            start.map_or(std::ptr::null_mut(), |start| start(self.version, self.runtime))
        }
    }
}

/// The path of the first object that `is_candidate` takes, if `is_chosen` takes it too.
fn first(
    is_candidate: impl Fn(&Object<'_>) -> bool,
    is_chosen: impl Fn(&Object<'_>) -> bool,
) -> Option<String> {
    let mut path = None;
    any_object(|object| {
        let is_first = is_candidate(object);
        path = (is_first && is_chosen(object)).then(|| object.path.to_string_lossy().into_owned());
        is_first
    });
    path.map(|path| if path.is_empty() { "the program".to_owned() } else { format!("{path:?}") })
}

fn defines(object: &Object<'_>, name: &CStr) -> bool {
    object.definition(name).is_some()
}

/// GNU's runtime, if code from GCC calls that.
pub fn runtime_without_tools() -> Option<String> {
    let is_gnu = |object: &Object<'_>| !defines(object, LLVM_FORK) && !defines(object, START_TOOL);
    first(|object| defines(object, GNU_FORK), is_gnu)
}

/// Whether LLVM's runtime or a relative is loaded.
pub fn has_runtime_with_tools() -> bool {
    is_defined(LLVM_FORK)
}

/// Another tool that the runtime asks before us.
pub fn earlier_tool() -> Option<String> {
    let is_tool = |object: &Object<'_>| defines(object, START_TOOL) && !defines(object, LLVM_FORK);
    first(is_tool, |object| object.segment_of(earlier_tool as *const () as usize).is_none())
}
