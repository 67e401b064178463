//! Seconds by region name, for `cali::RegionProfile` and its C form.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::{Mutex, OnceLock};

use calicore_os::lock;
use calicore_profile::{Profile, Properties};
use calicore_runtime::entry::{self, Channel};

use crate::boundary::{Str, User, c_string, cold, each, required};
use crate::capsule::{Blank, Capsule, export_delete, fill, open};
use crate::channels::with_channel;

const VARIABLES: [(&str, &str); 4] = [
    ("CALI_SERVICES_ENABLE", "aggregate,event,timer"),
    ("CALI_CHANNEL_FLUSH_ON_EXIT", "false"),
    ("CALI_CHANNEL_CONFIG_CHECK", "false"),
    ("CALI_EVENT_ENABLE_SNAPSHOT_INFO", "false"),
];

/// In seconds.
#[derive(Default)]
struct Times {
    by_name: BTreeMap<String, f64>,
    in_regions: f64,
    in_all: f64,
}

impl Times {
    /// What `channel` has measured. With a name in `attribute`, only its regions count.
    fn of(channel: &Channel, inclusive: bool, attribute: Str<'_>) -> Self {
        let (mut profile, mut times) = (Profile::new(), Self::default());
        _ = profile.read_cali(&channel.query("select * format cali", false).unwrap_or_default()[..]);
        let Some(duration) = profile.find_attribute("sum#time.duration.ns") else { return times };
        let wanted = attribute.bytes().unwrap_or_default();
        for record in profile.records().iter() {
            let Some(nanoseconds) = record.get(&profile, duration).and_then(|value| value.as_f64()) else {
                continue;
            };
            let seconds = nanoseconds * 1e-9;
            let is_wanted = |id| profile.attr(id).name.as_bytes() == wanted;
            // Innermost first.
            let mut names: Vec<String> = record
                .pairs(&profile)
                .filter(|&(id, _)| profile.attr(id).is(Properties::NESTED) || is_wanted(id))
                .take(if inclusive { usize::MAX } else { 1 })
                .filter(|&(id, _)| wanted.is_empty() || is_wanted(id))
                .map(|(_, name)| name.to_string())
                .collect();
            // A region that recurses has its time once.
            names.sort_unstable();
            names.dedup();
            times.in_all += seconds;
            if !names.is_empty() {
                times.in_regions += seconds;
            }
            names.into_iter().for_each(|name| *times.by_name.entry(name).or_default() += seconds);
        }
        times
    }
}

/// A channel, made at the first start, and the times that were last fetched from it.
#[derive(Default)]
pub struct RegionProfile {
    channel: OnceLock<Option<Channel>>,
    fetched: Mutex<Times>,
}

impl RegionProfile {
    fn started(&self) -> Option<&Channel> {
        self.channel.get()?.as_ref()
    }
}

impl Drop for RegionProfile {
    fn drop(&mut self) {
        self.started().map(Channel::delete);
    }
}

fn with<T>(object: Option<&Capsule>, work: impl FnOnce(&RegionProfile) -> Option<T>) -> Option<T> {
    cold(|| work(open(object)?))
}

#[unsafe(no_mangle)]
extern "C" fn calicore_each_region_time(
    channel: u64,
    inclusive: bool,
    attribute: Str<'_>,
    visit: Option<extern "C" fn(User, *const c_char, f64)>,
    user: User,
    totals: Option<&mut MaybeUninit<[f64; 2]>>,
) {
    let Some(visit) = required(visit, "a callback") else { return };
    let list = || {
        let times = with_channel(channel, |channel| Times::of(channel, inclusive, attribute));
        totals.map(|totals| totals.write([times.in_regions, times.in_all]));
        times.by_name.into_iter().map(|(name, seconds)| (c_string(name), seconds)).collect()
    };
    each(list, |(name, seconds): &(CString, f64)| visit(user, name.as_ptr(), *seconds));
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_new(blank: Blank<'_>) -> Option<&mut Capsule> {
    fill(blank, RegionProfile::default)
}

export_delete!(cali_BufferedRegionProfile_delete);

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_start(object: Option<&Capsule>) {
    let create = || {
        entry::create_channel(
            "region-profile",
            VARIABLES.map(|(name, value)| (name.into(), value.into())).into(),
            false,
        )
    };
    with(object, |profile| profile.channel.get_or_init(create).as_ref().map(Channel::start));
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_stop(object: Option<&Capsule>) {
    with(object, |profile| profile.started().map(Channel::stop));
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_clear(object: Option<&Capsule>) {
    with(object, |profile| {
        *lock(&profile.fetched) = Times::default();
        profile.started().map(Channel::clear)
    });
}

#[unsafe(no_mangle)]
extern "C" fn calicore_region_profile_fetch(object: Option<&Capsule>, inclusive: c_int, attribute: Str<'_>) {
    with(object, |profile| {
        *lock(&profile.fetched) = Times::of(profile.started()?, inclusive != 0, attribute);
        Some(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_fetch_exclusive_region_times(object: Option<&Capsule>) {
    calicore_region_profile_fetch(object, 0, Str::NULL);
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_fetch_inclusive_region_times(object: Option<&Capsule>) {
    calicore_region_profile_fetch(object, 1, Str::NULL);
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_total_profiling_time(object: Option<&Capsule>) -> f64 {
    with(object, |profile| Some(lock(&profile.fetched).in_all)).unwrap_or(0.0)
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_total_region_time(object: Option<&Capsule>) -> f64 {
    with(object, |profile| Some(lock(&profile.fetched).in_regions)).unwrap_or(0.0)
}

#[unsafe(no_mangle)]
extern "C" fn cali_BufferedRegionProfile_region_time(object: Option<&Capsule>, name: Str<'_>) -> f64 {
    with(object, |profile| lock(&profile.fetched).by_name.get(&*name.text("a region's name")?).copied())
        .unwrap_or(0.0)
}
