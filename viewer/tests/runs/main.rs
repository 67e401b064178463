//! Digests, exports and comparisons of profiles whose numbers are known.

mod digests;
mod exports;
mod gaps;
mod noise;
mod resources;

use calicore_profile::{NodeId, Profile, Properties, Value, ValueType};
use calicore_viewer::Digest;

/// Builds a profile from paths such as `main/solve`.
#[derive(Default)]
struct File(Profile);

impl File {
    fn path(&mut self, name: &str, properties: Properties, path: &str) -> Option<NodeId> {
        let attr = self.0.attribute(name, ValueType::Str, properties);
        let steps = path.split('/').filter(|step| !step.is_empty());
        steps.fold(None, |parent, step| Some(self.0.child(parent, attr, step.into())))
    }

    fn record(&mut self, regions: &str, stack: &str, values: &[(&str, Value)]) -> &mut Self {
        let mut refs = vec![self.path("region", Properties::NESTED, regions)];
        if let Some(function) = stack.rsplit('/').next().filter(|name| !name.is_empty()) {
            refs.push(self.path("source.function#callpath.address", Properties::SKIP_EVENTS, stack));
            refs.push(self.path("source.function#cali.sampler.pc", Properties::SKIP_EVENTS, function));
        }
        let mut value = |(name, value): &(&str, Value)| {
            let attr = self.0.attribute(name, value.value_type(), Properties::AS_VALUE);
            if name.ends_with("time.duration") {
                self.0.set_unit(attr, "sec");
            }
            (attr, value.clone())
        };
        let values: Vec<_> = values.iter().map(&mut value).collect();
        self.0.push_record(&refs.into_iter().flatten().collect::<Vec<_>>(), &values);
        self
    }

    /// At 200 Hz.
    fn samples(&mut self, regions: &str, stack: &str, count: u64) -> &mut Self {
        self.record(regions, stack, &[("count", count.into()), ("scount", (count as f64 / 200.0).into())])
    }

    fn time(&mut self, regions: &str, seconds: f64) -> &mut Self {
        self.record(regions, "", &[("sum#time.duration", seconds.into())])
    }

    fn global(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        let value = value.into();
        let attr = self.0.attribute(name, value.value_type(), Properties::GLOBAL | Properties::SKIP_EVENTS);
        self.0.set_global(attr, value);
        self
    }

    fn profile(&self) -> Profile {
        self.0.clone()
    }

    fn digest(&self) -> Digest {
        Digest::of(std::slice::from_ref(&self.0))
    }
}
