package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// This file reads the settings that say in what form, and where, a step's result is published.

const maxInputColumns, maxColumns = 1000, 10_000

// A Column is an entry of output_columns.
type Column struct {
	Name string
	Type string // "string", "int", "float", "bool", "date", "timestamp" or "json".
}

// outputKeys are the step settings that a file with [[step]] tables may have at the top. They apply to the last step.
var outputKeys = []string{"compress", "output_format", "output_columns", "output_lines", "csv_exact"}

func columnName(value any) (string, error) {
	name, err := text(value)
	if err == nil && strings.ContainsFunc(name, unicode.IsControl) {
		err = expected("a column's name, without tabs or line ends", value)
	}
	return name, err
}

// column reads NAME or NAME:TYPE. The last colon counts, so "dc:title:string" is the column dc:title.
func column(value any) (Column, error) {
	name, err := columnName(value)
	if err != nil {
		return Column{}, err
	}
	typeName := "string"
	if colon := strings.LastIndexByte(name, ':'); colon >= 0 {
		name, typeName = name[:colon], strings.TrimSpace(name[colon+1:])
	}
	if _, err := oneOf("string", "int", "float", "bool", "date", "timestamp", "json")(typeName); err != nil {
		return Column{}, fmt.Errorf("is %.60q, but the type after the last colon %w", value, err)
	}
	if strings.TrimSpace(name) == "" {
		return Column{}, expected(`a name and a type, such as "hits:int"`, value)
	}
	return Column{strings.TrimSpace(name), typeName}, nil
}

func outputColumns(value any) ([]Column, error) {
	columns, err := nonEmpty(listOf(column))(value)
	if len(columns) > maxColumns {
		return nil, fmt.Errorf("may have at most %d entries", maxColumns)
	}
	seen := map[string]bool{}
	for _, c := range columns {
		folded := strings.ToLower(c.Name)
		if err == nil && seen[folded] {
			return nil, fmt.Errorf("names %q twice; most readers ignore letter case, so rename one", c.Name)
		}
		seen[folded] = true
	}
	return columns, err
}

func publishedName(value any) (string, error) {
	name, err := stepName(value)
	if err == nil && (name[0] == '_' || strings.HasPrefix(name, "part-") || strings.HasPrefix(name, "staged-")) {
		err = errors.New("cannot start with _, part- or staged-, which mark Sluice's own files")
	}
	return name, err
}

func (s *Step) checkOutput(isLast bool) error {
	if key := s.firstOf("output_columns", "output_lines", "csv_exact"); key != "" && s.OutputFormat == "" {
		return s.Errorf(key, `%s needs output_format: "csv", "jsonl" or "parquet"`, key)
	}
	keepsAllRounds := s.Repeat != nil && s.Repeat.Keep == "all"
	switch {
	case s.OutputFormat == "":
	case !isLast && s.Publish == "":
		return s.Errorf("output_format", `output_format has no effect here, since later steps read a step's lines as they were printed; `+
			`move it to the last step, or add publish = "NAME"`)
	case s.CSVExact && s.OutputFormat != "csv":
		return s.Errorf("csv_exact", `csv_exact needs output_format = "csv"`)
	case s.OutputFormat != "jsonl" && s.OutputColumns == nil:
		return s.Errorf("output_format", `output_format = %q needs the names of the columns, as in output_columns = ["url", "hits:int"]`, s.OutputFormat)
	case s.OutputLines == "tsv" && s.OutputColumns == nil:
		return s.Errorf("output_lines", `fields need names to become JSON objects; add output_columns = ["url", "hits:int"], say`)
	case len(s.OutputColumns) > 1 && s.OutputLines != "jsonl" && s.appendsWithSeparator():
		return s.Errorf("separator", "builtin:%s would print %q between fields, but output_columns needs tabs; "+
			"remove separator, and give the step tabs with columns or a mapper", s.Reducer.Builtin, s.Separator)
	case isLast && keepsAllRounds:
		return s.Errorf("output_format", `output_format cannot be used on a loop with keep = "all"; set it in a step after the loop`)
	}
	const key = "output_by_first_field"
	switch {
	case !s.OutputByFirstField:
	case !isLast && s.Publish == "":
		return s.Errorf(key, "%s arranges the job's output, which only the last step writes; move it there", key)
	case s.Repeat != nil:
		return s.Errorf(key, "%s would take a field from what the loop feeds back; set it in a step after the loop", key)
	}
	return nil
}

// appendsWithSeparator reports whether the step's reducer is a built-in, such as sum, that prints the key, a separator
// other than tab, and a number.
func (s *Step) appendsWithSeparator() bool {
	return s.Separator != "\t" && !s.DropKey && s.Reducer != nil && slices.Contains([]string{"sum", "min", "max", "count"}, s.Reducer.Builtin)
}

// checkPublishing checks single_file and publish, which concern all the steps together.
func (j *Job) checkPublishing() error {
	last := &j.Steps[len(j.Steps)-1]
	keepsAllRounds, inLastLoop := last.Repeat != nil && last.Repeat.Keep == "all", false
	publisher := map[string]string{}
	for _, step := range j.Steps {
		inLastLoop = inLastLoop || last.Repeat != nil && last.Repeat.From == step.Name
		switch other := publisher[strings.ToLower(step.Publish)]; {
		case step.Publish == "":
			continue
		case j.SingleFile:
			return step.Errorf("publish", "publish needs an output folder, but single_file makes the output one file; remove one of them")
		case other != "":
			return step.Errorf("publish", "step %q already publishes to %s/; choose another name", other, step.Publish)
		case inLastLoop && keepsAllRounds:
			return step.Errorf("publish", `publish cannot be used in a last loop with keep = "all"; add a step after the loop`)
		}
		publisher[strings.ToLower(step.Publish)] = step.Name
	}
	switch {
	case !j.SingleFile:
	case last.OutputByFirstField:
		return j.Errorf("single_file", "single_file makes one file, but output_by_first_field makes folders; remove one of them")
	case keepsAllRounds:
		return j.Errorf("single_file", `single_file makes one file, but keep = "all" makes a folder for each round; add a step after the loop`)
	case strings.HasSuffix(j.Output, "/"):
		return j.Errorf("output", "with single_file, output names a file, so it cannot end in /")
	}
	return nil
}
