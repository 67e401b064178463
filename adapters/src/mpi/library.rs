//! Finds the process's MPI library, and tells which constants it was built with.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use calicore_os::Scope;

use crate::loaded::is_defined;

/// A communicator, datatype or request as it is passed in a register: an `int` in MPICH, and else a pointer.
pub type Handle = usize;

/// A family of libraries that agree on handles and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Open MPI, and what is derived from it.
    OpenMpi,
    /// MPICH, MVAPICH, Intel MPI, Cray MPICH and ParaStation MPI.
    Mpich,
    /// The standard ABI of MPI 5.
    Abi,
}

/// What MPICH and its relatives call themselves.
const MPICH_NAMES: [&str; 4] = ["MPICH", "MVAPICH", "Intel(R) MPI", "ParaStation"];
/// Twice the largest `MPI_MAX_LIBRARY_VERSION_STRING` that is known.
const VERSION_BYTES: usize = 16 << 10;

static FOUND: OnceLock<Library> = OnceLock::new();

/// The MPI of this process. It stays loaded.
pub struct Library {
    scope: Scope,
    dialect: Option<Dialect>,
}

/// Calls an MPI function, each of whose arguments is an integer or a pointer. `None` if there is none, or it fails.
///
/// The caller promises that the arguments are right for it.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr)*) => {
        $crate::mpi::library::call!(@value c_int, $library, $name $(, $argument)*).filter(|&status| status == 0).map(drop)
    };
    (@value $result:ident, $library:expr, $name:literal $(, $argument:expr)*) => {{
        // A process has one library, so each call site looks its function up once.
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $library.symbol($name).expose_provenance());
        let function: Option<unsafe extern "C" fn($($crate::mpi::library::call!(@infer $argument)),*) -> $result> =
            std::mem::transmute(std::ptr::with_exposed_provenance::<()>(address));
        function.map(|function| function($($argument),*))
    }};
    (@infer $argument:expr) => { _ };
}
pub(super) use call;

impl Library {
    /// `None` while no library with MPI's profiling interface is loaded. Searching may call `malloc`.
    pub fn get() -> Option<&'static Self> {
        Self::known().or_else(|| {
            is_defined(c"PMPI_Initialized").then_some(())?;
            let scope = Scope::all("mpi").find(|scope| !scope.address(c"PMPI_Initialized").is_null())?;
            let library = Self { scope, dialect: None };
            let dialect = library.recognize();
            Some(FOUND.get_or_init(|| Self { dialect, ..library }))
        })
    }

    /// What [`get`](Self::get) has found before.
    pub fn known() -> Option<&'static Self> {
        FOUND.get()
    }

    /// Null if the library has no such symbol.
    pub fn symbol(&self, name: &CStr) -> *mut c_void {
        self.scope.address(name)
    }

    /// `None` for an MPI whose handles are unknown.
    pub fn dialect(&self) -> Option<Dialect> {
        self.dialect
    }

    /// Whether it is initialized, and not finalized.
    pub fn is_running(&self) -> bool {
        let (mut initialized, mut finalized): (c_int, c_int) = (0, 0);
        // SAFETY: both may be called at any time, with a place for an `int`.
        unsafe {
            call!(self, c"PMPI_Initialized", &raw mut initialized);
            call!(self, c"PMPI_Finalized", &raw mut finalized);
        }
        initialized != 0 && finalized == 0
    }

    /// Whether the calling thread may communicate now, by the level of threading that the program got.
    pub fn admits_this_thread(&self) -> bool {
        let (mut is_main, mut level): (c_int, c_int) = (1, 0);
        if !self.is_running() {
            return false;
        }
        // SAFETY: any thread may call both while MPI runs, with a place for an `int`.
        unsafe {
            call!(self, c"PMPI_Is_thread_main", &raw mut is_main);
            call!(self, c"PMPI_Query_thread", &raw mut level);
        }
        let serialized = if self.dialect == Some(Dialect::Abi) { 2048 } else { 2 };
        is_main != 0 || level >= serialized
    }

    /// `MPI_COMM_WORLD`.
    pub fn world(&self) -> Option<Handle> {
        self.constant(c"ompi_mpi_comm_world", 0x4400_0000, 0x101)
    }

    /// `MPI_COMM_SELF`.
    pub fn itself(&self) -> Option<Handle> {
        self.constant(c"ompi_mpi_comm_self", 0x4400_0001, 0x102)
    }

    /// `MPI_BYTE`.
    pub fn byte(&self) -> Option<Handle> {
        self.constant(c"ompi_mpi_byte", 0x4c00_010d, 0x247)
    }

    /// The C handle of a Fortran communicator.
    pub fn comm_f2c(&self, comm: i32) -> Option<Handle> {
        // SAFETY: the conversions take any integer.
        unsafe {
            match self.dialect? {
                Dialect::OpenMpi => call!(@value Handle, self, c"PMPI_Comm_f2c", comm),
                Dialect::Mpich => Some(comm as u32 as Handle),
                Dialect::Abi => call!(@value Handle, self, c"PMPI_Comm_fromint", comm),
            }
        }
        .filter(|&handle| handle != 0)
    }

    /// The C handle of a Fortran datatype.
    pub fn type_f2c(&self, datatype: i32) -> Option<Handle> {
        // SAFETY: the conversions take any integer.
        unsafe {
            match self.dialect? {
                Dialect::OpenMpi => call!(@value Handle, self, c"PMPI_Type_f2c", datatype),
                Dialect::Mpich => Some(datatype as u32 as Handle),
                Dialect::Abi => call!(@value Handle, self, c"PMPI_Type_fromint", datatype),
            }
        }
        .filter(|&handle| handle != 0)
    }

    /// The bytes of data in one element.
    ///
    /// # Safety
    /// MPI is running, and `datatype` is a valid one.
    pub unsafe fn type_size(&self, datatype: Handle) -> Option<u64> {
        let mut bytes = 0_i64;
        self.dialect?;
        // SAFETY: the caller's promise; an `MPI_Count` has 64 bits.
        unsafe { call!(self, c"PMPI_Type_size_x", datatype, &raw mut bytes) }?;
        bytes.try_into().ok()
    }

    /// This process's rank in `comm`.
    ///
    /// # Safety
    /// MPI is running, and `comm` is a valid one.
    pub unsafe fn rank_in(&self, comm: Handle) -> Option<u32> {
        let mut rank: c_int = -1;
        // SAFETY: the caller's promise.
        unsafe { call!(self, c"PMPI_Comm_rank", comm, &raw mut rank) }?;
        rank.try_into().ok()
    }

    /// The number of ranks in `comm`.
    ///
    /// # Safety
    /// As for [`rank_in`](Self::rank_in).
    pub unsafe fn size_of(&self, comm: Handle) -> Option<u32> {
        let mut size: c_int = -1;
        // SAFETY: the caller's promise.
        unsafe { call!(self, c"PMPI_Comm_size", comm, &raw mut size) }?;
        size.try_into().ok()
    }

    /// This process's rank in `MPI_COMM_WORLD` and the size of that, while MPI runs.
    pub fn place(&self) -> Option<(u32, u32)> {
        let world = self.is_running().then(|| self.world())??;
        // SAFETY: the world is valid while MPI runs.
        unsafe { self.rank_in(world).zip(self.size_of(world)) }
    }

    /// Whether `MPI_Comm_spawn` started this process.
    pub fn is_spawned(&self) -> bool {
        let null = self.constant(c"ompi_mpi_comm_null", 0x0400_0000, 0x100).filter(|_| self.is_running());
        let mut parent: Handle = 0;
        null.is_some_and(|null| {
            // SAFETY: MPI runs, and the place holds a handle.
            unsafe { call!(self, c"PMPI_Comm_get_parent", &raw mut parent) }.is_some() && parent != null
        })
    }

    /// Has `MPI_Finalize` call `work` while MPI is still whole, after the program's own such callbacks. False if it cannot.
    pub fn at_finalize(&self, work: fn()) -> bool {
        extern "C" fn copy(
            _: Handle,
            _: c_int,
            _: usize,
            _: usize,
            _: usize,
            is_copied: &mut c_int,
        ) -> c_int {
            *is_copied = 0;
            0
        }
        extern "C" fn delete(_: Handle, _: c_int, work: *const (), _: usize) -> c_int {
            // SAFETY: it is the attribute's value, from below.
            unsafe { std::mem::transmute::<*const (), fn()>(work)() };
            0
        }
        let Some(own) = self.itself().filter(|_| self.is_running()) else {
            return false;
        };
        let mut key: c_int = 0;
        // SAFETY: MPI runs, and the callbacks have its signatures. This library is never unloaded.
        unsafe {
            call!(
                self,
                c"PMPI_Comm_create_keyval",
                copy as *const (),
                delete as *const (),
                &raw mut key,
                0_usize
            )
            .and_then(|()| call!(self, c"PMPI_Comm_set_attr", own, key, work as *const ()))
            .is_some()
        }
    }

    /// The address of Open MPI's object, or the others' number.
    pub(super) fn constant(&self, open_mpi: &CStr, mpich: Handle, abi: Handle) -> Option<Handle> {
        match self.dialect? {
            // The executable may hold a copy of the object, which is then the only one in use.
            Dialect::OpenMpi => [Scope::GLOBAL.address(open_mpi), self.symbol(open_mpi)]
                .into_iter()
                .find(|address| !address.is_null())
                .map(|address| address.expose_provenance()),
            Dialect::Mpich => Some(mpich),
            Dialect::Abi => Some(abi),
        }
    }

    fn recognize(&self) -> Option<Dialect> {
        let has = |name| !self.symbol(name).is_null();
        // Builds for the standard ABI keep their makers' own symbols, and other builds give -1.
        let (mut major, mut minor): (c_int, c_int) = (-1, -1);
        // SAFETY: it may be called at any time, with places for two `int`s.
        unsafe { call!(self, c"PMPI_Abi_get_version", &raw mut major, &raw mut minor) };
        if major >= 1 {
            return (major == 1).then_some(Dialect::Abi);
        }
        if has(c"ompi_mpi_comm_world") {
            return Some(Dialect::OpenMpi);
        }
        // Translating libraries repeat the name of what they wrap, but lack this part of MPICH's ABI.
        if !has(c"MPIR_Dup_fn") {
            return None;
        }
        let (mut version, mut length) = (vec![0_u8; VERSION_BYTES], 0 as c_int);
        // SAFETY: it may be called at any time, with room for the text.
        unsafe { call!(self, c"PMPI_Get_library_version", version.as_mut_ptr(), &raw mut length) }?;
        let version = String::from_utf8_lossy(&version);
        MPICH_NAMES.iter().any(|name| version.contains(name)).then_some(Dialect::Mpich)
    }
}
