package plan

// MaxOutputColumns limits the Columns of a Table.
const MaxOutputColumns = 10_000

// A Table says how a Sink turns lines into the rows of CSV, JSON lines or Parquet files.
type Table struct {
	// Format is empty if lines are only checked against the columns, and stored unchanged.
	Format TableFormat `json:"format,omitempty"`
	// Columns is empty only with FromJSON, where each object is then stored whole.
	Columns []Column `json:"columns,omitempty"`
	// FromJSON is set if each line is a JSON object from which the columns are picked by name. Otherwise a line
	// holds one field for each column, with tabs between.
	FromJSON bool `json:"from_json,omitempty"`
	// CSVExact turns off the escaping of CSV cells that a spreadsheet would run as formulas.
	CSVExact bool `json:"csv_exact,omitempty"`
	// Timezone is the zone of timestamps that have no UTC offset. Empty is UTC.
	Timezone string `json:"timezone,omitempty"`
}

// Names returns the names of the columns.
func (t *Table) Names() (names []string) {
	for _, column := range t.Columns {
		names = append(names, column.Name)
	}
	return names
}

// A TableFormat is a file format for rows. It is also the suffix of its files, without the dot.
type TableFormat string

// The table formats.
const (
	CSVTable     TableFormat = "csv"
	JSONLTable   TableFormat = "jsonl"
	ParquetTable TableFormat = "parquet"
)

// A Column is one column of a Table.
type Column struct {
	Name string     `json:"name"`
	Type ColumnType `json:"type"`
}

// A ColumnType is the type of a column's values, spelled as in a job file.
type ColumnType string

// The column types.
const (
	StringColumn    ColumnType = "string"
	IntColumn       ColumnType = "int"
	FloatColumn     ColumnType = "float"
	BoolColumn      ColumnType = "bool"
	DateColumn      ColumnType = "date"
	TimestampColumn ColumnType = "timestamp"
	JSONColumn      ColumnType = "json"
)

// FileCodec returns the codec that compresses a whole part. A Parquet file has none: its pages are compressed instead.
func (s Sink) FileCodec() Codec {
	if s.Table != nil && s.Table.Format == ParquetTable {
		return ""
	}
	return s.Codec
}

// Suffix returns the end of the sink's part names, such as ".csv.gz".
func (s Sink) Suffix() string {
	if s.Table == nil || s.Table.Format == "" {
		return string(s.Codec)
	}
	return "." + string(s.Table.Format) + string(s.FileCodec())
}
