//! Breaks the aggregation functions down into the running values that a group keeps.
//!
//! Besides its result, a function writes the sums it was made from, under Caliper's names, and reads
//! them back where it finds them. So aggregating an aggregate gives what one step would have.

use calicore_profile::{Properties, ValueType};

use crate::ast::{Aggregation, Function};

/// How a running value takes in its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    Sum,
    Squares,
    /// The number of values.
    Tally,
    /// The number of records. It has no source.
    Count,
    Min,
    Max,
    First,
    /// The greatest value, with what its record has in the slot's `place`.
    MaxAt,
}

/// One running value of each group.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Slot {
    pub fold: Fold,
    /// The attribute whose values it takes in.
    pub source: Option<String>,
    /// The attribute that holds this running value in aggregated records.
    pub carrier: Option<String>,
    /// For [`Fold::MaxAt`]: what says where a value of the source was, and the same for the carrier.
    pub place: Option<[String; 2]>,
    /// It also takes in the groups beneath.
    pub spreads: bool,
}

/// A running value: the indices of the slots whose merger it is.
pub(super) type Term = Vec<usize>;

/// How one value of an aggregated record comes from the running values.
#[derive(Clone, Debug)]
pub(super) enum Formula {
    Plain(Term),
    /// Where the greatest value was.
    Place(Term),
    Double(Term),
    Scaled(Term, f64),
    Mean {
        sum: Term,
        count: Term,
    },
    Ratio {
        numerator: Term,
        denominator: Term,
        factor: f64,
    },
    Percent {
        part: Term,
        whole: Term,
    },
    Variance {
        sum: Term,
        squares: Term,
        count: Term,
    },
}

/// One attribute of the aggregated records.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub name: String,
    pub formula: Formula,
    pub properties: Properties,
    /// `None` for the type of the source.
    pub value_type: Option<ValueType>,
    /// The attribute it is computed from, if one.
    pub source: Option<String>,
    /// It exists only once a group has a value for it, not already with its source.
    pub late: bool,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub slots: Vec<Slot>,
    pub outputs: Vec<Output>,
}

impl Plan {
    pub fn new(aggregations: &[Aggregation]) -> Self {
        let mut plan = Self::default();
        aggregations.iter().for_each(|aggregation| plan.add(aggregation));
        plan
    }

    fn add(&mut self, aggregation: &Aggregation) {
        let Aggregation { function, inclusive, factor, .. } = *aggregation;
        let operand = |index: usize| aggregation.operands.get(index).map_or("", String::as_str);
        let (a, result) = (operand(0), aggregation.result_name());
        let carrier = |stem: &str, of: &str| format!("{}{stem}#{of}", if inclusive { "i" } else { "" });
        match function {
            Function::Count => drop(self.carried(Fold::Count, None, result, false, Properties::METRIC)),
            Function::ScaleCount => {
                let count = self.carried(Fold::Count, None, carrier("scount", a), false, Properties::METRIC);
                self.result(result, Formula::Scaled(count, factor));
            }
            Function::Sum => drop(self.carried(Fold::Sum, Some(a), result, inclusive, Properties::METRIC)),
            Function::Min => drop(self.carried(Fold::Min, Some(a), result, inclusive, Properties::METRIC)),
            Function::Max => drop(self.carried(Fold::Max, Some(a), result, inclusive, Properties::METRIC)),
            Function::Any => drop(self.carried(Fold::First, Some(a), result, false, Properties::METRIC)),
            Function::Tally => drop(self.carried(Fold::Tally, Some(a), result, false, Properties::METRIC)),
            Function::MaxAt => {
                let (carrier, term) =
                    (carrier("at.max", &aggregation.operands.join("/")), vec![self.slots.len()]);
                self.slots.push(Slot {
                    fold: Fold::MaxAt,
                    source: Some(a.into()),
                    carrier: Some(carrier.clone()),
                    place: Some([operand(1).into(), result.clone()]),
                    spreads: false,
                });
                let late = |name, formula| Output {
                    late: true,
                    value_type: None,
                    ..Output::new(name, formula, None)
                };
                let place = late(result, Formula::Place(term.clone()));
                let greatest = late(carrier, Formula::Plain(term));
                self.outputs
                    .push(Output { properties: Properties::METRIC - Properties::AGGREGATABLE, ..place });
                self.outputs.push(Output { properties: Properties::METRIC | Properties::HIDDEN, ..greatest });
            }
            Function::Scale => {
                let sum = self.hidden(Fold::Sum, a, carrier("scsum", a), inclusive);
                self.result(result, Formula::Scaled(sum, factor));
            }
            Function::Ratio => {
                let [numerator, denominator] = [a, operand(1)]
                    .map(|name| self.hidden(Fold::Sum, name, carrier("sr.sum", name), inclusive));
                self.result(result, Formula::Ratio { numerator, denominator, factor });
            }
            Function::PercentTotal => {
                // What this function carries is a group's own sum, also in the inclusive form.
                let carrier = carrier("pct.sum", a);
                let whole = self.hidden(Fold::Sum, a, carrier.clone(), false);
                let part = vec![self.slot(Fold::Sum, Some(a), Some(&carrier), inclusive)];
                self.result(result, Formula::Percent { part, whole });
            }
            Function::Avg => {
                let at = self.outputs.len();
                let sum = self.hidden(Fold::Sum, a, carrier("avg.sum", a), false);
                let count = self.hidden(Fold::Tally, a, carrier("avg.count", a), false);
                let mean =
                    Output { value_type: None, ..Output::new(result, Formula::Mean { sum, count }, Some(a)) };
                self.outputs.insert(at, Output { late: true, ..mean });
            }
            Function::Variance => {
                let at = self.outputs.len();
                let sum = self.hidden(Fold::Sum, a, carrier("var.sum", a), false);
                if let Some(output) = self.outputs.get_mut(at) {
                    (output.formula, output.value_type) =
                        (Formula::Double(sum.clone()), Some(ValueType::Double));
                }
                let squares = self.hidden(Fold::Squares, a, carrier("var.sqsum", a), false);
                let count = self.hidden(Fold::Tally, a, carrier("var.count", a), false);
                self.outputs
                    .insert(at, Output::new(result, Formula::Variance { sum, squares, count }, Some(a)));
                self.outputs[at..]
                    .iter_mut()
                    .for_each(|output| output.properties -= Properties::AGGREGATABLE);
            }
        }
    }

    fn slot(&mut self, fold: Fold, source: Option<&str>, carrier: Option<&str>, spreads: bool) -> usize {
        let (source, carrier) = (source.map(Into::into), carrier.map(Into::into));
        let slot = Slot { fold, source, carrier, place: None, spreads };
        self.slots.iter().position(|known| *known == slot).unwrap_or_else(|| {
            self.slots.push(slot);
            self.slots.len() - 1
        })
    }

    /// A running value that is written to `carrier` and read back from it.
    fn carried(
        &mut self,
        fold: Fold,
        source: Option<&str>,
        carrier: String,
        inclusive: bool,
        flags: Properties,
    ) -> Term {
        let term = match inclusive {
            // An inclusive value that is read back has spread already.
            true => vec![self.slot(fold, source, None, true), self.slot(fold, None, Some(&carrier), false)],
            false => vec![self.slot(fold, source, Some(&carrier), false)],
        };
        let value_type = match fold {
            Fold::Count | Fold::Tally => Some(ValueType::UInt),
            Fold::Squares => Some(ValueType::Double),
            _ => None,
        };
        if self.outputs.iter().all(|output| output.name != carrier) {
            let output = Output::new(carrier, Formula::Plain(term.clone()), source);
            self.outputs.push(Output { properties: flags, value_type, ..output });
        }
        term
    }

    fn hidden(&mut self, fold: Fold, source: &str, carrier: String, inclusive: bool) -> Term {
        self.carried(fold, Some(source), carrier, inclusive, Properties::METRIC | Properties::HIDDEN)
    }

    fn result(&mut self, name: String, formula: Formula) {
        self.outputs.push(Output { late: true, ..Output::new(name, formula, None) });
    }
}

impl Output {
    fn new(name: String, formula: Formula, source: Option<&str>) -> Self {
        let (properties, value_type) = (Properties::METRIC, Some(ValueType::Double));
        Self { name, formula, properties, value_type, source: source.map(Into::into), late: false }
    }
}
