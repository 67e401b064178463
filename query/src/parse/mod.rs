//! From a query's text to a [`Query`]. Clauses come in any order, and a repeated one adds to the first.

mod error;
mod format;
mod lexer;

use calicore_text::plural;
pub use error::ParseError;
pub(crate) use error::suggestion;
pub use lexer::quote;
use lexer::{Lexer, Word};

use crate::ast::{
    Aggregation, Comparison, Condition, Field, Function, Let, LetOperator, Query, Select, SortKey,
};
use crate::signature::{AGGREGATE, Factor, LET, Signature};

const CLAUSES: [&str; 7] = ["LET", "SELECT", "AGGREGATE", "WHERE", "GROUP", "ORDER", "FORMAT"];

impl Query {
    /// Parses CalQL.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let mut parser = Parser { lexer: Lexer::new(text), query: Query::default() };
        while !parser.lexer.rest().is_empty() {
            if !parser.lexer.eat(";") {
                parser.clause()?;
            }
        }
        Ok(parser.query)
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    query: Query,
}

/// A function's arguments, checked against its signature.
struct Call<T> {
    meaning: T,
    operands: Vec<String>,
    factor: Option<(f64, Word)>,
}

impl Parser<'_> {
    fn clause(&mut self) -> Result<(), ParseError> {
        const EXPECTED: &str = "LET, SELECT, WHERE, GROUP BY, ORDER BY or FORMAT";
        let word = self.lexer.word(EXPECTED)?;
        let clause = CLAUSES.into_iter().find(|clause| word.is(clause));
        if matches!(clause, Some("GROUP" | "ORDER")) && !self.lexer.eat_keyword("by") {
            return Err(self.lexer.expected("BY"));
        }
        let item = match clause {
            Some("LET") => Self::let_item,
            Some("SELECT") => Self::select_item,
            Some("AGGREGATE") => Self::aggregate_item,
            Some("WHERE") => Self::where_item,
            Some("GROUP") => Self::group_item,
            Some("ORDER") => Self::order_item,
            Some(_) => return format::parse(&mut self.lexer).map(|format| self.query.format = format),
            None => {
                let hint = match suggestion(&word.text, CLAUSES) {
                    _ if word.is("or") => {
                        "; there is no OR, but LET x = first(a, b) has a value if either has".into()
                    }
                    _ if word.is("from") => "; the files are arguments of the command".into(),
                    hint if hint.is_empty() && self.query != Query::default() => {
                        "; separate items with commas, and put a name with spaces in \"quotes\"".into()
                    }
                    hint => hint,
                };
                return Err(self.lexer.unexpected(&word, EXPECTED, &hint));
            }
        };
        loop {
            item(self)?;
            if !(self.lexer.eat(",") || (clause == Some("WHERE") && self.lexer.eat_keyword("and"))) {
                return Ok(());
            }
        }
    }

    /// An attribute's name. A keyword in its place is an error only where that explains what follows.
    fn name(&mut self, expected: &str) -> Result<Word, ParseError> {
        let word = self.lexer.word(expected)?;
        let is_clause = |word: &Word| CLAUSES.iter().any(|clause| word.is(clause));
        let continues = |next: &Word| {
            is_clause(next) || ["as", "unit", "asc", "desc", "and"].iter().any(|keyword| next.is(keyword))
        };
        if is_clause(&word) && { self.lexer }.word("").is_ok_and(|next| !continues(&next)) {
            return Err(self.lexer.unexpected(&word, expected, ""));
        }
        Ok(word)
    }

    fn let_item(&mut self) -> Result<(), ParseError> {
        let target = self.name("a name to define")?;
        if self.query.lets.iter().any(|earlier| earlier.target == target.text) {
            return Err(self.lexer.unexpected(&target, "a new name", ", which is defined twice"));
        }
        self.lexer.expect("=", "`=`")?;
        let name = self.lexer.word("an operator")?;
        let Call { meaning: operator, operands, factor } = self.call(&name, LET, "an operator")?;
        if let (LetOperator::Truncate, Some((0.0, word))) = (operator, &factor) {
            return Err(self.lexer.unexpected(word, "a step other than 0", ""));
        }
        let condition = self.lexer.eat_keyword("if").then(|| self.condition()).transpose()?;
        let factor = factor.map_or(1.0, |(factor, _)| factor);
        self.query.lets.push(Let { target: target.text, operator, operands, factor, condition });
        Ok(())
    }

    fn select_item(&mut self) -> Result<(), ParseError> {
        let word = self.name("an attribute, a function or `*`")?;
        if word.is("*") {
            self.query.select = Select::All;
            return Ok(());
        }
        let is_call = self.lexer.rest().starts_with('(');
        let field =
            if is_call { Field::Attribute(self.aggregation(&word)?) } else { Field::named(&word.text) };
        if self.lexer.eat_keyword("as") {
            let title = self.name("a title")?.text;
            self.query.aliases.insert(field.name().into(), title);
        }
        if self.lexer.eat_keyword("unit") {
            self.query.units.insert(field.name().into(), self.lexer.word_until(",;=()", "a unit")?.text);
        }
        if is_call && self.lexer.eat_keyword("optional") {
            self.query.optional.push(field.name().into());
        }
        // As in Caliper, an attribute after `*` starts a list, but a function does not.
        match &mut self.query.select {
            Select::List(fields) => fields.push(field),
            Select::All if is_call => {}
            select => *select = Select::List(vec![field]),
        }
        Ok(())
    }

    fn aggregate_item(&mut self) -> Result<(), ParseError> {
        let name = self.lexer.word("an aggregation function")?;
        self.aggregation(&name).map(drop)
    }

    /// Adds the call of the function `name`, and returns the name of its result.
    fn aggregation(&mut self, name: &Word) -> Result<String, ParseError> {
        let Call { meaning: (function, inclusive), mut operands, factor } =
            self.call(name, AGGREGATE, "an aggregation function")?;
        if let (Function::ScaleCount, Some((_, word))) = (function, &factor) {
            operands.push(word.text.clone());
        }
        let factor = factor.map_or(1.0, |(factor, _)| factor);
        let aggregation = Aggregation { function, inclusive, operands, factor };
        let result = aggregation.result_name();
        match self.query.aggregations.iter().find(|earlier| earlier.result_name() == result) {
            None => self.query.aggregations.push(aggregation),
            Some(earlier) if earlier.factor == factor => {}
            Some(_) => {
                let hint =
                    format!(" again: both would be called `{result}`; give one operand a new name with LET");
                return Err(self.lexer.unexpected(name, "one factor per function and operand", &hint));
            }
        }
        Ok(result)
    }

    fn call<T: Copy>(
        &mut self,
        name: &Word,
        table: &[Signature<T>],
        what: &str,
    ) -> Result<Call<T>, ParseError> {
        let Some(signature) = table.iter().find(|signature| name.text.eq_ignore_ascii_case(signature.name))
        else {
            return Err(unknown(&self.lexer, name, what, table.iter().map(|signature| signature.name)));
        };
        let mut arguments = Vec::new();
        if self.lexer.eat("(") && !self.lexer.eat(")") {
            loop {
                arguments.push(self.lexer.word_until(",;()", "an argument")?);
                if !self.lexer.eat(",") {
                    break self.lexer.expect(")", "`,` or `)`")?;
                }
            }
        }
        let (least, most) = signature.operands;
        let fits = arguments.len() >= least + usize::from(signature.factor == Factor::Required)
            && arguments.len() <= most.saturating_add(usize::from(signature.factor != Factor::Never));
        if !fits {
            let found = plural(arguments.len(), "argument");
            let message = format!("expected {}({}), found {found}", signature.name, signature.usage);
            return Err(self.lexer.error(name.span.clone(), message));
        }
        let factor = match (arguments.len() > most).then(|| arguments.pop()).flatten() {
            Some(word) => match word.text.parse::<f64>() {
                Ok(factor) if factor.is_finite() => Some((factor, word)),
                _ => return Err(self.lexer.unexpected(&word, "a number", "")),
            },
            None => None,
        };
        let operands = arguments.into_iter().map(|word| word.text).collect();
        Ok(Call { meaning: signature.meaning, operands, factor })
    }

    fn where_item(&mut self) -> Result<(), ParseError> {
        let condition = self.condition()?;
        self.query.conditions.push(condition);
        Ok(())
    }

    fn condition(&mut self) -> Result<Condition, ParseError> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
        // Each operator, then what it is after NOT. `NOT a<1` needs a value of a, as in Caliper.
        const OPERATORS: [(&str, [(Comparison, bool); 2]); 6] = [
            ("!=", [(Equal, true), (Equal, false)]),
            ("<=", [(LessOrEqual, false), (Greater, false)]),
            (">=", [(GreaterOrEqual, false), (Less, false)]),
            ("=", [(Equal, false), (Equal, true)]),
            ("<", [(Less, false), (GreaterOrEqual, false)]),
            (">", [(Greater, false), (LessOrEqual, false)]),
        ];
        let not = self.lexer.eat_keyword("not");
        let attribute = self.name("an attribute to test")?.text;
        let Some((_, meanings)) = OPERATORS.into_iter().find(|(operator, _)| self.lexer.eat(operator)) else {
            return Ok(Condition { attribute, comparison: None, negated: not });
        };
        let (comparison, negated) = meanings[usize::from(not)];
        let operand = self.name("a value to compare with")?.text;
        Ok(Condition { attribute, comparison: Some((comparison, operand)), negated })
    }

    fn group_item(&mut self) -> Result<(), ParseError> {
        let word = self.name("an attribute or `path`")?;
        let group_by = self.query.group_by.get_or_insert_default();
        if word.is("leaf") && self.lexer.eat("(") {
            if !self.lexer.eat_keyword("path") {
                return Err(self.lexer.expected("`path` (for an attribute, use LET x = leaf(attribute))"));
            }
            group_by.merge_callers = true;
            group_by.keys.push(Field::Path);
            return self.lexer.expect(")", "`)`");
        }
        group_by.keys.push(Field::named(&word.text));
        Ok(())
    }

    fn order_item(&mut self) -> Result<(), ParseError> {
        let word = self.name("an attribute to sort by")?;
        let name = if self.lexer.rest().starts_with('(') {
            let Call { meaning: (function, inclusive), operands, .. } =
                self.call(&word, AGGREGATE, "an aggregation function")?;
            Aggregation { function, inclusive, operands, factor: 1.0 }.result_name()
        } else {
            word.text
        };
        let descending = !self.lexer.eat_keyword("asc") && self.lexer.eat_keyword("desc");
        self.query.order_by.push(SortKey { name, descending });
        Ok(())
    }
}

/// The error for a `word` that is none of `names`: the nearest of them, or else all.
fn unknown<'a>(lexer: &Lexer, word: &Word, what: &str, names: impl Iterator<Item = &'a str>) -> ParseError {
    let names: Vec<_> = names.collect();
    let hint = match suggestion(&word.text, names.iter().copied()) {
        _ if names.is_empty() => "; it takes none".into(),
        hint if hint.is_empty() => format!("; there are {}", names.join(", ")),
        hint => hint,
    };
    lexer.unexpected(word, what, &hint)
}
