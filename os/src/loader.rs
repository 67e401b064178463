//! Loads libraries and finds their symbols. No failure of ours is left for the program's next `dlerror`.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::ptr::NonNull;

use crate::with_images;

/// A place to look for symbols. A library stays loaded while this lives.
pub struct Scope(*mut c_void);

// SAFETY: it is a handle of the loader's, which any thread may use.
unsafe impl Send for Scope {}
// SAFETY: as above.
unsafe impl Sync for Scope {}

impl Scope {
    /// What the executable sees.
    pub const GLOBAL: Self = Self(libc::RTLD_DEFAULT);
    /// What comes after the object that holds this code.
    pub const NEXT: Self = Self(libc::RTLD_NEXT);

    /// Loads a library, which runs its constructors. `flags` are those of `dlopen`, and the error is the loader's.
    pub fn open(path: &OsStr, flags: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is terminated, and the user has asked for the code that it names.
        let handle = unsafe { libc::dlopen(path.as_ptr(), flags) };
        if handle.is_null() { Err(take_loader_error()) } else { Ok(Self(handle)) }
    }

    /// A library that is loaded already, and those that it needs.
    pub fn loaded(path: &CStr) -> Option<Self> {
        // SAFETY: the path is terminated, and no code runs, since nothing is loaded.
        let handle = found(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) });
        (!handle.is_null()).then(|| Self(handle))
    }

    /// The global scope, then each loaded library whose file name has `word` in it. Those may be `RTLD_LOCAL`.
    pub fn all(word: &str) -> impl Iterator<Item = Self> {
        let paths = with_images(|images| {
            let named =
                images.iter().filter(|image| String::from_utf8_lossy(image.file_name()).contains(word));
            named.map(|image| image.path().to_owned()).collect::<Vec<_>>()
        });
        std::iter::once(Self::GLOBAL)
            .chain(paths.into_iter().flatten().filter_map(|path| Self::loaded(&path)))
    }

    /// Null if there is no such symbol.
    pub fn address(&self, name: &CStr) -> *mut c_void {
        found(self.look_up(name))
    }

    /// Never closes it.
    pub fn keep(self) -> Library {
        Library(ManuallyDrop::new(self))
    }

    fn look_up(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is open or one of the two constants, and the name is terminated.
        unsafe { libc::dlsym(self.0, name.as_ptr()) }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&self.0) {
            // SAFETY: the handle came from `dlopen`, and ends here.
            unsafe { libc::dlclose(self.0) };
        }
    }
}

/// One that is never unloaded.
pub struct Library(ManuallyDrop<Scope>);

impl Library {
    /// Loads it with `RTLD_LAZY`. The error is the loader's.
    pub fn open(path: &OsStr) -> Result<Self, String> {
        Scope::open(path, libc::RTLD_LAZY).map(Scope::keep)
    }

    /// The error is the loader's.
    pub fn address(&self, name: &CStr) -> Result<NonNull<c_void>, String> {
        NonNull::new(self.0.look_up(name)).ok_or_else(take_loader_error)
    }

    /// The address as a pointer to a function or to data.
    ///
    /// # Safety
    /// `T` is a pointer of the symbol's type.
    pub unsafe fn symbol<T: Copy>(&self, name: &CStr) -> Option<T> {
        const { assert!(size_of::<T>() == size_of::<*mut c_void>()) };
        // SAFETY: the library stays, and the caller vouches for the type.
        self.address(name).ok().map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// The message of this thread's last failure, which the program's next `dlerror` then does not see.
pub fn take_loader_error() -> String {
    // SAFETY: the result is null or terminated, and lasts until this thread's next call of the loader.
    let error = unsafe { NonNull::new(libc::dlerror()).map(|text| CStr::from_ptr(text.as_ptr())) };
    error.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Does the same after a failure, without calling our allocator.
fn found(result: *mut c_void) -> *mut c_void {
    if result.is_null() {
        // SAFETY: the call has no preconditions.
        unsafe { libc::dlerror() };
    }
    result
}

/// The file that this code was loaded from. For an executable the loader gives `argv[0]`.
pub fn own_file() -> Option<&'static OsStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is a valid place, and its name is null or lasts as long as our object, which is never unloaded.
    let name = unsafe {
        libc::dladdr(own_file as *const c_void, info.as_mut_ptr());
        CStr::from_ptr(NonNull::new(info.assume_init().dli_fname.cast_mut())?.as_ptr())
    };
    Some(OsStr::from_bytes(name.to_bytes()))
}

#[test]
fn no_failure_is_left_for_the_program() {
    assert!(Scope::GLOBAL.address(c"no_such_function").is_null() && Scope::loaded(c"no_such.so").is_none());
    assert_eq!(take_loader_error(), "");
    let library = Library::open("libc.so.6".as_ref()).unwrap();
    assert_eq!(library.address(c"getppid").unwrap().as_ptr(), Scope::GLOBAL.address(c"getppid"));
    assert!(library.address(c"no_such_function").unwrap_err().contains("no_such_function"));
    assert!(Library::open("no_such.so".as_ref()).is_err_and(|error| error.contains("no_such.so")));
    assert_eq!(take_loader_error(), "");
}
