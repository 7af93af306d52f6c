package conf

import (
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// This file reads the table params. expand.go puts the parameters' values into the other keys.

// A Param is a named value for templates. Table is the TOML table in which Name is a key.
type Param struct {
	Table
	// Value is the default. That of a List is its items as one row of CSV.
	Name, Value string
	// Description tells a user what the parameter is for. It may be empty.
	Description string
	// List is set if the default is a list. Path is set if the value names input, as --input does.
	List, Path bool
}

// LoadParams reads only a job file's parameters, in the file's order.
func LoadParams(path string) ([]Param, error) {
	top, err := readFile(path, "job file")
	if err != nil {
		return nil, err
	}
	return paramsOf(top)
}

// ParseParams is LoadParams for the text of a job file, whose lines end in LF. Errors start with name.
func ParseParams(name, text string) ([]Param, error) {
	top, err := (&file{path: name, text: text}).parse()
	if err != nil {
		return nil, err
	}
	return paramsOf(top)
}

func paramsOf(top Table) ([]Param, error) {
	job := Job{Table: top}
	if !top.Has("params") {
		return nil, nil
	}
	if err := job.readParams(top.values["params"]); err != nil {
		return nil, top.refuseValue("params", err)
	}
	return job.Params, nil
}

func (j *Job) readParams(value any) error {
	if _, err := tableOf(`a table such as { region = "north" }`)(value); err != nil {
		return err
	}
	table := j.Inner("params")
	for _, name := range table.keys() {
		param := Param{Table: table, Name: name}
		if err := param.read(); err != nil {
			return entryError{name, err}
		}
		j.Params = append(j.Params, param)
	}
	return nil
}

// read accepts both forms of a parameter: its default alone, or a table with default, description and path.
func (p *Param) read() error {
	if _, isTable := p.values[p.Name].(map[string]any); !isTable {
		return p.readDefault(p.Table, p.Name)
	}
	table := p.Inner(p.Name)
	err := table.decode([]setting{
		{"default", func(any) error { return p.readDefault(table, "default") }},
		bind("description", &p.Description, text),
		bind("path", &p.Path, boolean),
	})
	switch {
	case err != nil:
		return err
	case !table.Has("default"):
		return errors.New(`needs a default; add default = "", say`)
	case p.List && p.Path:
		return errors.New("cannot be both a list and a path; name a folder or a glob")
	}
	return nil
}

// bareValue matches an = followed by an unquoted number or date.
var bareValue = regexp.MustCompile(`^=[ \t]*([\w.:+-]+(?: \d[\w.:+-]*)?)`)

func (p *Param) readDefault(table Table, key string) (err error) {
	value := table.values[key]
	if _, p.List = value.([]any); p.List {
		items, err := listOf(listItem)(value)
		p.Value = JoinList(items)
		return err
	}
	_, isWhole := value.(int64)
	if bare := bareValue.FindStringSubmatch(p.file.text[table.positionOf(key).offset:]); bare != nil && !isWhole {
		value = bare[1] // Keep the spelling: in a path, 1.10 is not 1.1.
	}
	p.Value, err = variableValue(value)
	return err
}

func listItem(value any) (string, error) {
	item, err := variableValue(value)
	if err == nil && strings.TrimSpace(item) == "" {
		err = errEmpty
	}
	return item, err
}

// JoinList returns a list parameter's value: its items as one row of CSV.
func JoinList(items []string) string {
	var row strings.Builder
	_ = csv.NewWriter(&row).WriteAll([][]string{items}) // Writing to memory cannot fail.
	return strings.TrimSuffix(row.String(), "\n")
}

// SplitList returns the items in a list parameter's value, without the spaces around them.
func SplitList(value string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(strings.TrimSpace(value)))
	reader.TrimLeadingSpace = true
	rows, err := reader.ReadAll()
	if err != nil || len(rows) > 1 {
		return nil, errors.New(`is a list, which is written as one row of CSV, with quotes around an item that holds a comma or a quote: a,"b, c","6"" pipe"`)
	}
	items := slices.Concat(rows...)
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	if slices.Contains(items, "") {
		return nil, errors.New("is a list, but has an empty item; remove the extra comma")
	}
	return items, nil
}

// checkMisplacedParams catches a job setting written below [params]. A parameter that some template uses may have
// any name.
func (j *Job) checkMisplacedParams(settings []setting) error {
	return j.refuseBelow("params", "parameter", slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		return j.Inner("params").Has(s.key) && regexp.MustCompile(`\{\{\s*`+s.key+`\s*\}\}`).MatchString(j.file.text)
	}))
}
