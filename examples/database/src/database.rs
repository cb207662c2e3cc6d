//! Tables in memory. Each tool is a method, and the doc comment of its arguments describes it.

use std::collections::BTreeMap;

use mcp_http::{Call, Stop};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

type Row = BTreeMap<String, Value>;

#[derive(Default)]
pub(crate) struct Db(Mutex<BTreeMap<String, Table>>);

struct Table {
    columns: Vec<String>,
    rows: Vec<Row>,
}

/// Lists the tables.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListTables {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Names {
    names: Vec<String>,
}

/// Lists the columns of a table.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Describe {
    table: String,
}

/// Gives the rows of a table that match a filter.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Select {
    table: String,
    filter: Option<Filter>,
    /// The most rows to give. The default is 20.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u32>,
}

/// Matches the rows that have a value in a column.
#[derive(Deserialize, JsonSchema)]
struct Filter {
    column: String,
    equals: Value,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Rows {
    rows: Vec<Row>,
}

/// Counts the rows of a table that match a filter.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Count {
    table: String,
    filter: Option<Filter>,
}

/// Creates an empty table.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct CreateTable {
    table: String,
    #[schemars(length(min = 1))]
    columns: Vec<String>,
}

/// Adds rows to a table.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Import {
    table: String,
    /// One JSON object on each line.
    lines: String,
}

/// Deletes the rows that match a filter, once the user has agreed.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Delete {
    table: String,
    filter: Filter,
}

/// Drops a table, once the user has typed its name.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct DropTable {
    table: String,
}

#[derive(Deserialize, JsonSchema)]
struct Retype {
    /// The name of the table.
    name: String,
}

impl Db {
    pub(crate) async fn list_tables(&self, _: ListTables) -> Result<Names, Stop> {
        Ok(Names { names: self.0.lock().await.keys().cloned().collect() })
    }

    pub(crate) async fn describe(&self, it: Describe) -> Result<Names, Stop> {
        self.with(&it.table, |table| Names { names: table.columns.clone() }).await
    }

    pub(crate) async fn select(&self, it: Select) -> Result<Rows, Stop> {
        let limit = it.limit.unwrap_or(20) as usize;
        let rows =
            |table: &mut Table| table.matching(it.filter.as_ref()).take(limit).cloned().collect();
        Ok(Rows { rows: self.with(&it.table, rows).await? })
    }

    pub(crate) async fn count(&self, it: Count) -> Result<String, Stop> {
        self.with(&it.table, |table| table.matching(it.filter.as_ref()).count().to_string()).await
    }

    pub(crate) async fn create_table(&self, it: CreateTable) -> Result<&'static str, Stop> {
        let mut tables = self.0.lock().await;
        if tables.contains_key(&it.table) {
            return Err(Stop::error("that table exists"));
        }
        tables.insert(it.table, Table { columns: it.columns, rows: Vec::new() });
        Ok("created")
    }

    /// An error that passes through `?` is for the log. One of `Stop::error` is for the model.
    pub(crate) async fn import(&self, it: Import) -> Result<String, Stop> {
        let rows: Vec<Row> =
            it.lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let add = |table: &mut Table| {
            let mut names = rows.iter().flat_map(Row::keys);
            if let Some(name) = names.find(|name| !table.columns.contains(name)) {
                return Err(Stop::error(format!("there is no column `{name}`")));
            }
            table.rows.extend_from_slice(&rows);
            Ok(format!("added {}", rows.len()))
        };
        self.with(&it.table, add).await?
    }

    /// This runs twice, and gets past the question only the second time. If the count has changed
    /// by then, so has the question, and the user is asked again.
    pub(crate) async fn delete(&self, cx: Call, it: Delete) -> Result<String, Stop> {
        let count = self.with(&it.table, |table| table.matching(Some(&it.filter)).count()).await?;
        if !cx.confirm(format!("Delete {count} of the rows in {}?", it.table)).await {
            return Ok("nothing was deleted".into());
        }
        let delete =
            |table: &mut Table| table.rows.extract_if(.., |row| it.filter.matches(row)).count();
        Ok(format!("deleted {}", self.with(&it.table, delete).await?))
    }

    pub(crate) async fn drop_table(&self, cx: Call, it: DropTable) -> Result<&'static str, Stop> {
        self.with(&it.table, |_| ()).await?;
        let typed = cx.elicit::<Retype>(format!("To drop {}, type its name.", it.table)).await;
        if typed.accepted().is_none_or(|typed| typed.name != it.table) {
            return Ok("nothing was dropped");
        }
        self.0.lock().await.remove(&it.table);
        Ok("dropped")
    }

    async fn with<T>(&self, name: &str, act: impl FnOnce(&mut Table) -> T) -> Result<T, Stop> {
        let missing = || Stop::error(format!("there is no table `{name}`"));
        self.0.lock().await.get_mut(name).map(act).ok_or_else(missing)
    }
}

impl Table {
    fn matching(&self, filter: Option<&Filter>) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| filter.is_none_or(|filter| filter.matches(row)))
    }
}

impl Filter {
    fn matches(&self, row: &Row) -> bool {
        row.get(&self.column) == Some(&self.equals)
    }
}
