//! The constants and layouts that differ between families of MPI.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::OnceLock;

use calicore_os::{Discreet, Scope};

use crate::mpi::calls::call::Call;
use crate::mpi::calls::complain;
use crate::mpi::calls::table::Binding;
use crate::mpi::library::call;
use crate::mpi::{Dialect, Handle, Library};

/// Room for a status of any MPI, even one whose Fortran integers have 8 bytes.
pub type Status = [u64; 8];

static MPI: OnceLock<Option<Mpi>> = OnceLock::new();

/// An MPI whose arguments we can read.
pub struct Mpi {
    pub library: &'static Library,
    dialect: Dialect,
    byte: Handle,
    /// `MPI_PROC_NULL` and `MPI_ROOT`.
    pub no_rank: i32,
    pub root: i32,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    pub topologies: [i32; 3],
    /// `MPI_IN_PLACE`, and `MPI_STATUS_IGNORE`, which equals `MPI_STATUSES_IGNORE`.
    in_place: usize,
    no_status: usize,
    /// A status has the same integers in every binding.
    pub status_bytes: usize,
    /// Which of those integers is the source. The tag follows it.
    source_index: usize,
    /// MPICH leaves the status of `MPI_Isendrecv` unset.
    pub fills_exchange_status: bool,
}

/// A value with a special meaning in Fortran: the address of an object, or one that a pointer holds.
struct Sentinels {
    objects: Vec<usize>,
    pointers: Vec<usize>,
}

/// Whether messages can be read; `None` until a call has needed that.
pub fn reads_messages() -> Option<bool> {
    MPI.get().map(Option::is_some)
}

impl Mpi {
    /// Ask only in a call to MPI, since the first answer stays.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        let find = || {
            let _discreet = Discreet::begin();
            let mpi = Library::get().and_then(Self::new);
            if mpi.is_none() {
                complain(format_args!(
                    "this MPI's handles are unknown, so its calls are timed, but messages are not counted or sized\n\
                     help: use Open MPI, a relative of MPICH, or a library with the standard ABI of MPI 5"
                ));
            }
            mpi
        };
        MPI.get_or_init(find).as_ref()
    }

    fn new(library: &'static Library) -> Option<Self> {
        let dialect = library.dialect()?;
        let standard = Self {
            library,
            dialect,
            byte: library.byte()?,
            no_rank: -3,
            root: -4,
            topologies: [211, 212, 213],
            in_place: 1,
            no_status: 0,
            status_bytes: 32,
            source_index: 0,
            fills_exchange_status: true,
        };
        Some(match dialect {
            Dialect::Abi => standard,
            Dialect::OpenMpi => Self { no_rank: -2, topologies: [1, 2, 3], status_bytes: 24, ..standard },
            Dialect::Mpich => Self {
                no_rank: -1,
                root: -3,
                topologies: [2, 1, 3],
                in_place: usize::MAX,
                no_status: 1,
                status_bytes: 20,
                source_index: 2,
                fills_exchange_status: false,
                ..standard
            },
        })
    }

    /// Whether a handle is an `int` in C.
    pub fn has_short_handles(&self) -> bool {
        self.dialect == Dialect::Mpich
    }

    /// The C handle of a Fortran request.
    pub fn request_f2c(&self, request: i32) -> Option<Handle> {
        // SAFETY: the conversions take any integer.
        unsafe {
            match self.dialect {
                Dialect::OpenMpi => call!(@value Handle, self.library, c"PMPI_Request_f2c", request),
                Dialect::Mpich => Some(request as u32 as Handle),
                Dialect::Abi => call!(@value Handle, self.library, c"PMPI_Request_fromint", request),
            }
        }
    }

    /// Whether the argument at `place` asks for no status.
    pub fn is_ignored(&self, call: &Call, place: usize) -> bool {
        static FORTRAN: OnceLock<Sentinels> = OnceLock::new();
        let find = || {
            self.sentinels(
                &[c"mpi_fortran_status_ignore_", c"mpi_fortran_statuses_ignore_"],
                &[
                    c"MPI_F_STATUS_IGNORE",
                    c"MPI_F_STATUSES_IGNORE",
                    c"MPI_F08_STATUS_IGNORE",
                    c"MPI_F08_STATUSES_IGNORE",
                ],
            )
        };
        let word = call.words[place];
        if call.is_c() { word == self.no_status } else { FORTRAN.get_or_init(find).has(word) }
    }

    /// Whether the first buffer is `MPI_IN_PLACE`, if that can be told.
    pub fn is_in_place(&self, call: &Call) -> Option<bool> {
        static FORTRAN: OnceLock<Sentinels> = OnceLock::new();
        let address = match call.symbol.binding {
            Binding::C => return Some(call.words[0] == self.in_place),
            Binding::Fortran => call.words[0],
            Binding::Descriptors => call.element(0, 0)?,
        };
        let find = || {
            self.sentinels(&[c"mpi_fortran_in_place_", c"MPIR_F08_MPI_IN_PLACE"], &[c"MPIR_F_MPI_IN_PLACE"])
        };
        let known = FORTRAN.get_or_init(find);
        (known.objects.len() + known.pointers.len() > 0).then(|| known.has(address))
    }

    /// The source, tag and bytes in a status, unless it is of no message.
    ///
    /// # Safety
    /// MPI is running, and has filled the status at `address`.
    pub unsafe fn read_status(&self, address: usize) -> Option<(i32, i32, Option<u64>)> {
        let (mut status, mut bytes, mut is_cancelled) = (Status::default(), -1_i64, 0 as c_int);
        let status = &raw mut status;
        // SAFETY: the caller's promise. The copy is aligned, which Fortran's array need not be. Every MPI keeps the
        // size in bytes, so the receive's own datatype, which may have been freed, is not needed.
        unsafe {
            status.cast::<u8>().copy_from(ptr::with_exposed_provenance(address), self.status_bytes);
            let [source, tag] = status.cast::<i32>().add(self.source_index).cast::<[i32; 2]>().read();
            call!(self.library, c"PMPI_Test_cancelled", status, &raw mut is_cancelled);
            (source >= 0 && is_cancelled == 0).then(|| {
                call!(self.library, c"PMPI_Get_elements_x", status, self.byte, &raw mut bytes);
                (source, tag, bytes.try_into().ok())
            })
        }
    }

    /// Several objects may define a common block, and the executable may have a copy: none of them is ever data.
    fn sentinels(&self, objects: &[&CStr], pointers: &[&CStr]) -> Sentinels {
        let _discreet = Discreet::begin();
        let scopes: Vec<_> = Scope::all("mpi").collect();
        let addresses = |names: &[&CStr]| {
            let all = names
                .iter()
                .flat_map(|name| scopes.iter().map(|scope| scope.address(name).expose_provenance()));
            let mut all: Vec<_> = all.filter(|&address| address != 0).collect();
            all.dedup();
            all
        };
        let sentinels = Sentinels { objects: addresses(objects), pointers: addresses(pointers) };
        // The libraries have to stay, for the pointers' sake.
        std::mem::forget(scopes);
        sentinels
    }
}

impl Sentinels {
    /// Pointers are read each time: MPICH sets them in its first call from Fortran.
    fn has(&self, address: usize) -> bool {
        // SAFETY: each is the address of a pointer in a library that stays loaded.
        let read = |&pointer: &usize| unsafe { ptr::with_exposed_provenance::<usize>(pointer).read() };
        self.objects.contains(&address) || self.pointers.iter().map(read).any(|value| value == address)
    }
}
