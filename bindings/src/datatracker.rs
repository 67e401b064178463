//! `cali_datatracker.h`.
