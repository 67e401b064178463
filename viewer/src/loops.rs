//! The text of `loop-report`.

use calicore_text::printable;

use crate::stages::Tables;

/// A row for each loop, then a table of iterations for each.
pub(crate) fn text(tables: Tables) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    for table in tables.0 {
        let heading = match &table.of_loop {
            Some(name) => format!("\nIteration summary ({}):\n-----------------\n\n", printable(name)),
            None => "\nLoop summary:\n------------\n\n".to_owned(),
        };
        text.extend(heading.bytes());
        table.rows.write(&mut text).map_err(|error| error.to_string())?;
    }
    Ok(text)
}
