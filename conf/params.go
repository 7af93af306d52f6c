package conf

import (
	"slices"
	"strconv"
	"strings"
)

// parameterizedKeys are the keys whose {{parameters}} are expanded before the file is decoded, because their values
// affect how other keys are validated. The caller expands paths and variables later.
var parameterizedKeys = []string{
	"format", "columns", "lines_per_record", "output_format", "output_columns", "output_lines", "csv_exact", "single_file", "publish",
}

// An Expander returns text with its templates filled in, given the job file's params. Its errors are phrased to follow
// a key's name.
type Expander func(params []Param, text string) (string, error)

// expandParameters replaces the templates in the parameterizedKeys of a table, and of its steps and sources.
func expandParameters(table Table, params []Param, expand Expander) error {
	for _, key := range table.keys() {
		if !slices.Contains(parameterizedKeys, key) {
			continue
		}
		items, isList := table.values[key].([]any)
		if !isList {
			items = []any{table.values[key]}
		}
		for i, item := range items {
			if written, _ := item.(string); strings.Contains(written, "{{") {
				expanded, err := expand(params, written)
				if err != nil {
					return table.refuseValue(key, err)
				}
				items[i] = retyped(key, expanded)
			}
		}
		if !isList {
			table.values[key] = items[0]
		}
	}
	steps, _ := table.tables("step", "") // Decoding reports a value that is not a list of tables.
	sources, _ := table.tables("source", "")
	for _, inner := range slices.Concat(steps, sources) {
		if err := expandParameters(inner, params, expand); err != nil {
			return err
		}
	}
	return nil
}

// retyped converts a parameter's text to the number or boolean that a key takes, if it is one.
func retyped(key, text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && key == "lines_per_record" {
		return n
	}
	if (key == "csv_exact" || key == "single_file") && (text == "true" || text == "false") {
		return text == "true"
	}
	return text
}
