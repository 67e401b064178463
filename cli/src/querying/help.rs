//! `--help=TOPIC`. The lists come from the tables that the parser uses.

use calicore_configs::Service;
use calicore_query::ast::{Aggregation, Function};
use calicore_query::signature::{AGGREGATE, FORMATS, LET};

const CALQL: &str = "\
A CalQL query has these clauses, each optional, in any order and in any case:

  LET       name = operator(...) [IF condition], ...   add values to each record
  WHERE     condition, ...                             keep the records that meet all
  SELECT    attribute | function(...) | *, ...         the columns, and what is aggregated
  GROUP BY  attribute | path, ...                      one row per combination
  ORDER BY  column [ASC | DESC], ...                   the order of the rows
  FORMAT    formatter[(arguments)]                     the output; .cali by default

Put a name with spaces or punctuation in \"quotes\". A line that starts with # is a comment.
Example: SELECT count(), sum(scount) AS Seconds WHERE mpi.rank = 0 GROUP BY path FORMAT tree

More help: --help=let, where, select, groupby, orderby or format
";

const WHERE: &str = "\
WHERE [NOT] condition, ...

Keeps the records that meet every condition. It runs after LET and before any aggregation.

  a            the record has a value of a
  a = value    also !=, <, <=, > and >=

Numbers compare by size and text by code point. On a path, any of the attribute's values may match,
so `region = solve` also keeps all beneath solve. `path = solve` tests all nested attributes.
";

const GROUP_BY: &str = "\
GROUP BY key, ...

Gives one row per combination of the keys. It takes a function in SELECT to do anything.

  a            the attribute; on a path, all its values from the root
  path         the nested attributes together: the region and its callers
  leaf(path)   the region alone, merged over its callers

Without GROUP BY, the key is everything in the context tree.
";

const ORDER_BY: &str = "\
ORDER BY column [ASC | DESC], ...

A column is an attribute, a title given with AS, or a function such as sum(scount). Rows are sorted by
each column in turn, so the last one decides first. A missing value is the least. In a tree, a branch
ranks by the least value in or beneath it, or with DESC by the greatest.
";

/// The help on `topic`, or the error for an unknown one. No topic is the command's usage.
pub fn on(topic: &str, mut command: clap::Command) -> Result<String, String> {
    Ok(match topic.to_ascii_lowercase().replace([' ', '-'], "").as_str() {
        "" => command.render_help().to_string(),
        "calql" => CALQL.into(),
        "let" => let_operators(),
        "select" | "aggregate" => functions(),
        "where" => WHERE.into(),
        "groupby" => GROUP_BY.into(),
        "orderby" => ORDER_BY.into(),
        "format" => formatters(),
        "configs" | "recipes" => calicore_configs::help(),
        "services" => calicore_configs::services().iter().map(service).collect(),
        _ => {
            let named = || calicore_configs::services().iter().find(|it| it.name == topic).map(service);
            return calicore_configs::help_on(topic).or_else(named).ok_or_else(|| {
                format!(
                    "no help on `{}`; there is calql, let, select, where, groupby, orderby, format, configs, \
                     services, and each recipe and service",
                    calicore_text::printable(topic)
                )
            });
        }
    })
}

fn service(service: &Service) -> String {
    let mut text = format!("{}\n {}\n", service.name, service.help);
    for (name, default, help) in service.variables {
        text += &format!("   {name}={default}\n     {help}\n");
    }
    text
}

fn let_operators() -> String {
    let mut text = String::from(
        "LET name = operator(...) [IF condition], ...\n\n\
         Adds a value to each record that has the operands and meets the condition (see --help=where).\n\
         Later operators, and all other clauses, can use it.\n\n",
    );
    for operator in LET {
        text += &format!("  {:<24}{}\n", format!("{}({})", operator.name, operator.usage), operator.summary);
    }
    text
}

fn functions() -> String {
    let mut text = String::from(
        "SELECT attribute | path | function(...) [AS title] [UNIT unit] [OPTIONAL], ...\n\
         SELECT *\n\n\
         Chooses the columns. A function aggregates each group (see --help=groupby) into the attribute\n\
         named beside it. AGGREGATE function(...), ... does the same without choosing columns.\n\
         An OPTIONAL function has no column if no row has its result.\n\n",
    );
    for signature in AGGREGATE {
        let (function, inclusive): (Function, bool) = signature.meaning;
        let operands = ["a", "b"].iter().take(signature.operands.0).map(|&name| name.into()).collect();
        let result = Aggregation { function, inclusive, operands, factor: 1.0 }.result_name();
        let call = format!("{}({})", signature.name, signature.usage);
        text += &format!("  {call:<33}{result:<18}{}\n", signature.summary);
    }
    text
}

fn formatters() -> String {
    let mut text = String::from("FORMAT formatter[(argument, ...)]\n");
    for formatter in FORMATS {
        text += &format!("\n{}: {}\n", formatter.name, formatter.summary);
        for parameter in formatter.parameters {
            let equals = if parameter.value.is_empty() { "" } else { "=" };
            let usage = format!("{}{equals}{}", parameter.name, parameter.value);
            text += &format!("  {usage:<24}{}\n", parameter.summary);
        }
    }
    text
}
