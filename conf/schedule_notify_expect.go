package conf

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no time zone database.
)

// This file reads the settings for unattended runs: timezone, expect, notify and schedule.

// A Condition is a test on a counter, such as output.lines >= 1.
type Condition struct {
	Counter  string
	Operator string // "<", "<=", "==", "!=", ">=" or ">".
	Limit    int64
}

// Notify says where a job's final status is sent: to a URL (given in URL, or in the environment variable that URLEnv
// names), to Command, or to both.
type Notify struct {
	URL, URLEnv string
	On          []string // "failure", "success" or both.
	Command     *Command
}

// A Schedule says when a coordinator runs the job.
type Schedule struct {
	Table
	Cron    string
	Overlap string // "queue" or "skip".
	// CatchUp is meaningful only if the Table has the key catch_up.
	CatchUp time.Duration
	// OnInput also runs the job whenever its input changes. Cron may then be empty.
	OnInput bool
	// Retries is how many times a failed run is resumed.
	Retries int
}

// LoadNotify reads only a job's name and Notify, so that a file that Load rejects can still send a notification.
// The Notify is nil if there is none or it is invalid.
func LoadNotify(path string) (name string, notify *Notify) {
	top, err := readFile(path, "job file")
	job := newJob(defaultName(path), top)
	if written, err := text(top.values["name"]); err == nil {
		job.Name = written
	}
	if err != nil || job.readNotify(top.values["notify"]) != nil {
		return job.Name, nil
	}
	return job.Name, job.Notify
}

// retention rejects zero, which could be meant as "keep none" or as "keep all".
func retention(value any) (time.Duration, error) {
	keep, err := duration(value)
	if err == nil && keep <= 0 {
		err = errors.New(`must be more than 0, such as "90d"; leave it out to keep every output`)
	}
	return keep, err
}

func optionalDuration(value any) (*time.Duration, error) {
	d, err := duration(value)
	return &d, err
}

func timezone(value any) (string, error) {
	name, err := text(value)
	if err != nil {
		return "", err
	}
	// Local could mean a different zone on each machine of a cluster.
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
		return j.Inner("expect").Inner(s.key).values != nil // A counter's group may have a setting's name, as in output.lines.
	})); err != nil {
		return err
	}
	return j.readConditions(j.Inner("expect"), "")
}

// readConditions reads the entries of expect, rejoining the counter names that TOML split at their dots.
func (j *Job) readConditions(table Table, prefix string) error {
	for _, key := range table.keys() {
		name := prefix + key
		if inner := table.Inner(key); len(inner.values) > 0 {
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

// condition reads a comparison such as ">= 1". A bare number means ==.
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
		bind("command", &n.Command, process),
		bind("on", &n.On, nonEmpty(listOf(oneOf("failure", "success")))),
	}
}

func (j *Job) readNotify(value any) error {
	if _, isTable := value.(map[string]any); !isTable { // The message must not quote the value, which may be a secret URL.
		return errors.New(`must be a table such as { url = "https://…", on = ["failure"] }`)
	}
	n := &Notify{On: []string{"failure"}}
	err := j.Inner("notify").decodeBelow("notify", toTop, n.settings())
	if err == nil && n.URL != "" && n.URLEnv != "" {
		err = errors.New("needs either url or url_env, not both")
	} else if err == nil && n.URL == "" && n.URLEnv == "" && n.Command == nil {
		err = errors.New("needs either url, url_env with the name of a variable that holds it, or command")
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

// maxRetries is generous, since the pause between retries doubles each time.
const maxRetries = 100

func (s *Schedule) settings() []setting {
	return []setting{
		bind("cron", &s.Cron, text),
		bind("overlap", &s.Overlap, oneOf("queue", "skip")),
		bind("catch_up", &s.CatchUp, duration),
		bind("on_input", &s.OnInput, boolean),
		bind("retries", &s.Retries, between(0, maxRetries)),
	}
}

func (j *Job) readSchedule(value any) error {
	if _, err := tableOf(`a table such as { cron = "15 2 * * *" }`)(value); err != nil {
		return err
	}
	s := &Schedule{Table: j.Inner("schedule"), Overlap: "queue"}
	err := j.Inner("schedule").decodeBelow("schedule", toTop, append(s.settings(), bind("min_interval", &j.MinInterval, optionalDuration)))
	if err == nil && s.Cron == "" && !s.OnInput {
		err = errors.New(`needs cron, the times to run at; add cron = "15 2 * * *", say, or on_input = true`)
	}
	j.Schedule = s
	return err
}

const toTop = "to the top of the file, above any [heading]"

// decodeBelow is decode for a table such as [notify]. It recognizes a job or step setting that was written below
// the table's heading by mistake, and says where to move it.
func (t Table) decodeBelow(kind, where string, settings []setting) error {
	above := errors.New("is not a setting of " + kind + "; move it " + where)
	found := slices.DeleteFunc(new(Job).plainSettings(new(Step)), func(s setting) bool { return !t.Has(s.key) })
	return t.decode(slices.Concat(settings, misplaced(found, above)))
}
