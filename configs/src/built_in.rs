//! The files under `recipes/`. Each is read when it is first needed, so a run pays only for its own.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use crate::spec::{Kind, Map, OptionSpec, Recipe};

type Lazy = LazyLock<Arc<Recipe>>;

macro_rules! recipe {
    ($name:literal) => {
        LazyLock::new(|| Arc::new(read(include_str!(concat!("../recipes/", $name, ".toml")))))
    };
}

/// Each with all its names.
pub static RECIPES: [(&[&str], Lazy); 16] = [
    (&["runtime-report"], recipe!("runtime-report")),
    (&["runtime-profile", "hatchet-region-profile"], recipe!("runtime-profile")),
    (&["spot"], recipe!("spot")),
    (&["event-trace"], recipe!("event-trace")),
    (&["loop-report"], recipe!("loop-report")),
    (&["mpi-report"], recipe!("mpi-report")),
    (&["topdown-report"], recipe!("topdown-report")),
    (&["callpath-sample-report"], recipe!("callpath-sample-report")),
    (&["sample-report"], recipe!("sample-report")),
    (&["sample-profile", "hatchet-sample-profile"], recipe!("sample-profile")),
    (&["openmp-report"], recipe!("openmp-report")),
    (&["cuda-activity-report"], recipe!("cuda-activity-report")),
    (&["cuda-activity-profile"], recipe!("cuda-activity-profile")),
    (&["nvtx", "nvprof"], recipe!("nvtx")),
    (&["roctx"], recipe!("roctx")),
    (&["vtune"], recipe!("vtune")),
];
/// The second channel of `spot(timeseries)`.
pub static SPOT_TIMESERIES: Lazy = recipe!("spot.timeseries");
/// The inner channel of the `timeseries` service.
pub static TIMESERIES_PROFILE: Lazy = recipe!("timeseries.profile");

/// The options that recipes share.
pub static OPTIONS: LazyLock<Vec<OptionSpec>> = LazyLock::new(|| {
    let all = concat!(
        include_str!("../recipes/options/common.toml"),
        include_str!("../recipes/options/openmp.toml"),
        include_str!("../recipes/options/io.toml"),
        include_str!("../recipes/options/memory.toml"),
        include_str!("../recipes/options/kokkos.toml"),
        include_str!("../recipes/options/cuda.toml"),
    );
    read::<BTreeMap<String, _>>(all).remove("option").unwrap_or_default()
});

/// The sampling recipes' templates of CalQL, by name.
pub static QUERIES: LazyLock<Map> = LazyLock::new(|| read(include_str!("../recipes/queries.toml")));

/// What Caliper has and we lack.
pub static UNAVAILABLE: LazyLock<Unavailable> = LazyLock::new(|| {
    let groups: BTreeMap<String, Group> = read(include_str!("../recipes/unavailable.toml"));
    let mut all = Unavailable::default();
    for (lacks, group) in groups {
        all.recipes.extend(group.recipes.into_iter().map(|name| (name, lacks.clone())));
        for (names, kind) in [(group.flags, Kind::Flag), (group.lists, Kind::List)] {
            let option =
                |name| OptionSpec { name, kind, lacks: Some(lacks.clone()), ..OptionSpec::default() };
            all.options.extend(names.into_iter().map(option));
        }
    }
    all
});

#[derive(Default)]
pub struct Unavailable {
    /// What each recipe would need.
    pub recipes: Map,
    pub options: Vec<OptionSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    recipes: Vec<String>,
    flags: Vec<String>,
    lists: Vec<String>,
}

fn read<T: for<'a> Deserialize<'a>>(text: &str) -> T {
    toml::from_str(text).expect("the tests read every built-in file")
}

#[test]
fn each_recipe_is_listed_under_the_names_in_its_file() {
    for (names, recipe) in &RECIPES {
        assert_eq!(**names, [&recipe.name].into_iter().chain(&recipe.aliases).collect::<Vec<_>>());
    }
}
