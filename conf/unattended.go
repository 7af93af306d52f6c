package conf

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A static binary cannot count on the host's zones.
)

// This file reads the settings for runs that nobody watches.

// A Param is a template's value. Its Table has Name as a key.
type Param struct {
	Table
	Name, Value string
}

// A Condition is a demand on a counter, such as output.lines >= 1.
type Condition struct {
	Counter  string
	Operator string // "<", "<=", "==", "!=", ">=" or ">".
	Limit    int64
}

// Notify says where a job's last status is posted: to URL, or to the one in the variable URLEnv.
type Notify struct {
	URL, URLEnv string
	On          []string // "failure", "success" or both.
}

// A Schedule says when a coordinator runs the job.
type Schedule struct {
	Table
	Cron    string
	Overlap string // "queue" or "skip".
	// CatchUp counts only if the Table has catch_up.
	CatchUp time.Duration
}

func (j *Job) unattendedSettings() []setting {
	return []setting{
		{"params", j.readParams},
		bind("timezone", &j.Timezone, timezone),
		{"expect", j.readExpect},
		{"notify", j.readNotify},
		{"schedule", j.readSchedule},
	}
}

// LoadNotify reads a job's name and Notify alone, so that a file which Load refuses can still be
// reported. The Notify is nil if there is none or it cannot be read.
func LoadNotify(path string) (name string, notify *Notify) {
	top, err := readTable(path)
	job := newJob(defaultName(path), top)
	if written, err := text(top.values["name"]); err == nil {
		job.Name = written
	}
	if err != nil || job.readNotify(top.values["notify"]) != nil {
		return job.Name, nil
	}
	return job.Name, job.Notify
}

// bareValue matches a number or a date from its = on.
var bareValue = regexp.MustCompile(`^=[ \t]*([\w.:+-]+(?: \d[\w.:+-]*)?)`)

func (j *Job) readParams(value any) error {
	if _, err := tableOf(`a table such as { region = "north" }`)(value); err != nil {
		return err
	}
	table := j.table("params")
	for _, name := range table.keys() {
		param := Param{Table: table, Name: name}
		value := table.values[name]
		_, isWhole := value.(int64)
		if bare := bareValue.FindStringSubmatch(j.file.text[table.placeOf(name).offset:]); bare != nil && !isWhole {
			value = bare[1] // As it was written: 1.10 is not 1.1 in a path.
		}
		var err error
		if param.Value, err = variableValue(value); err != nil {
			return entryError{name, err}
		}
		j.Params = append(j.Params, param)
	}
	return nil
}

// checkSwallowedParams catches a setting below [params]. A parameter that is used may have any name.
func (j *Job) checkSwallowedParams(settings []setting) error {
	return j.refuseBelow("params", "parameter", slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		return j.table("params").Has(s.key) && regexp.MustCompile(`\{\{\s*`+s.key+`\s*\}\}`).MatchString(j.file.text)
	}))
}

func timezone(value any) (string, error) {
	name, err := text(value)
	if err != nil {
		return "", err
	}
	// Each machine of a cluster could mean another zone by Local.
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		return "", expected(`a zone's name such as "Europe/Berlin", "America/New_York" or "UTC"`, value)
	}
	return name, nil
}

func (j *Job) readExpect(value any) error {
	if _, err := tableOf(`a table such as { output.lines = ">= 1" }`)(value); err != nil {
		return err
	}
	if err := j.refuseBelow("expect", "counter", slices.DeleteFunc(j.plainSettings(new(Step)), func(s setting) bool {
		return j.table("expect").table(s.key).values != nil // As output is in output.lines.
	})); err != nil {
		return err
	}
	return j.readConditions(j.table("expect"), "")
}

// readConditions joins again the names that TOML took apart at their dots.
func (j *Job) readConditions(table Table, prefix string) error {
	for _, key := range table.keys() {
		name := prefix + key
		if inner := table.table(key); len(inner.values) > 0 {
			if err := j.readConditions(inner, name+"."); err != nil {
				return err
			}
			continue
		}
		if _, err := counterName(name); err != nil {
			return table.Errorf(key, `expect needs a counter's GROUP.NAME, such as output.lines, not %q`, name)
		}
		conditions, err := nonEmpty(listOf(condition))(table.values[key])
		if err != nil {
			return table.Errorf(key, "expect.%s %w", name, err)
		}
		for _, c := range conditions {
			j.Expect = append(j.Expect, Condition{name, c.Operator, c.Limit})
		}
	}
	return nil
}

var conditionPattern = regexp.MustCompile(`^\s*([<>=!]=|[<>=]|)\s*(-?\d+(?:_\d+)*)\s*$`)

// condition takes a bare number as a demand for just that.
func condition(value any) (Condition, error) {
	written, _ := variableValue(value)
	if parts := conditionPattern.FindStringSubmatch(written); parts != nil {
		limit, err := strconv.ParseInt(strings.ReplaceAll(parts[2], "_", ""), 10, 64)
		if parts[1] == "" || parts[1] == "=" {
			parts[1] = "=="
		}
		if err == nil {
			return Condition{Operator: parts[1], Limit: limit}, nil
		}
	}
	return Condition{}, expected(`one of < <= == != >= > and a whole number, such as ">= 1" or "< 1000", or a list of those`, value)
}

func (n *Notify) settings() []setting {
	return []setting{
		bind("url", &n.URL, webAddress),
		bind("url_env", &n.URLEnv, urlVariable),
		bind("on", &n.On, nonEmpty(listOf(oneOf("failure", "success")))),
	}
}

func (j *Job) readNotify(value any) error {
	if _, isTable := value.(map[string]any); !isTable { // The value may be the secret URL.
		return errors.New(`must be a table such as { url = "https://…", on = ["failure"] }`)
	}
	n := &Notify{On: []string{"failure"}}
	err := j.decodeInner("notify", n.settings())
	if err == nil && (n.URL == "") == (n.URLEnv == "") {
		err = errors.New("needs either url, or url_env with the name of a variable that holds it")
	}
	j.Notify = n
	return err
}

func webAddress(value any) (string, error) {
	written, _ := value.(string)
	written = strings.TrimSpace(written)
	if address, err := url.Parse(written); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", errors.New("must be an http:// or https:// URL; to take it from a variable, use url_env")
	}
	return written, nil
}

func urlVariable(value any) (string, error) {
	if written, _ := value.(string); strings.Contains(written, "/") {
		return "", errors.New("must be a variable's name; to give the URL itself, use url")
	}
	return variableName(value)
}

func (s *Schedule) settings() []setting {
	return []setting{
		bind("cron", &s.Cron, text),
		bind("overlap", &s.Overlap, oneOf("queue", "skip")),
		bind("catch_up", &s.CatchUp, duration),
	}
}

func (j *Job) readSchedule(value any) error {
	if _, err := tableOf(`a table such as { cron = "15 2 * * *" }`)(value); err != nil {
		return err
	}
	s := &Schedule{Table: j.table("schedule"), Overlap: "queue"}
	err := j.decodeInner("schedule", s.settings())
	if err == nil && s.Cron == "" {
		err = errors.New(`needs cron, the times to run at; add cron = "15 2 * * *", say`)
	}
	j.Schedule = s
	return err
}

// decodeInner reads one of the job's tables.
func (j *Job) decodeInner(key string, settings []setting) error {
	return j.table(key).decodeBelow(key, "to the top of the file, above any [heading]", settings)
}

// decodeBelow is decode for a table of its own kind. It knows a setting of a job or a step that slid
// below the table's heading, and says where to move it.
func (t Table) decodeBelow(kind, where string, settings []setting) error {
	above := errors.New("is not a setting of " + kind + "; move it " + where)
	slid := slices.DeleteFunc(new(Job).plainSettings(new(Step)), func(s setting) bool { return !t.Has(s.key) })
	return t.decode(slices.Concat(settings, refusing(slid, above)))
}
