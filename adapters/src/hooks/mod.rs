//! Stands between the program and functions of the C library, from when a config asks for it.
