//! What a run of ranks has read: the query's state, and what there is to say about their files.

use calicore::Reading;
use calicore_profile::cali::Fault;
use calicore_profile::wire::{Reader, Writer};
use calicore_query::{Partial, Query};
use calicore_text::printable;

pub struct Findings {
    pub partial: Partial,
    /// Whether any file was a `.cali` file.
    pub found_data: bool,
    /// The lines of `--verbose`.
    pub counts: Vec<String>,
    /// Why some files could not be opened.
    pub problems: Vec<String>,
    /// What was left out of the others.
    pub damage: Vec<String>,
    /// Each attribute that has a unit: its name, and the first file that defines it.
    origins: Vec<[String; 2]>,
}

impl Findings {
    pub fn new(partial: Partial, reading: &Reading, is_verbose: bool) -> Self {
        let with_units = partial.context().attributes().filter(|(_, attribute)| attribute.unit().is_some());
        let origins = with_units.filter_map(|(id, attribute)| {
            let file = reading.files.iter().find(|file| file.summary.attributes.contains(&id))?;
            Some([attribute.name.to_string(), file.input.to_string()])
        });
        Self {
            found_data: reading.found_data(),
            counts: reading.counts().filter(|_| is_verbose).collect(),
            problems: reading.problems.clone(),
            damage: reading.damage(),
            origins: origins.collect(),
            partial,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.bytes(&self.partial.encode());
        out.number(self.found_data.into());
        for texts in [&self.counts, &self.problems, &self.damage, self.origins.as_flattened()] {
            out.list(texts.iter(), |out, text| out.bytes(text.as_bytes()));
        }
        out.finish()
    }

    /// Takes in what the next ranks have sent.
    pub fn append(&mut self, query: &Query, bytes: &[u8]) -> Result<(), String> {
        let texts = |input: &mut Reader<'_>| input.list(|input| input.text().map(str::to_owned));
        let read = Reader::read(bytes, |input| {
            Ok((
                input.bytes()?,
                input.number()? != 0,
                [texts(input)?, texts(input)?, texts(input)?, texts(input)?],
            ))
        });
        let (partial, found_data, [counts, problems, damage, origins]) = read.map_err(|it| it.to_string())?;
        let later = Partial::decode(query, partial)?;
        for origin @ [name, file] in origins.as_chunks().0 {
            let unit = |partial: &Partial| {
                let context = partial.context();
                Some(format!("`{}`", printable(context.attr(context.find_attribute(name)?).unit()?)))
            };
            match (unit(&later), unit(&self.partial)) {
                (Some(here), Some(before)) if here != before => {
                    let name = format!("`{}`", printable(name));
                    self.damage.push(format!("{file}: {}", Fault::OtherUnit { name, here, before }));
                }
                (_, None) => self.origins.push(origin.clone()),
                _ => {}
            }
        }
        self.partial.append(later);
        self.found_data |= found_data;
        self.counts.extend(counts);
        self.problems.extend(problems);
        self.damage.extend(damage);
        Ok(())
    }
}
