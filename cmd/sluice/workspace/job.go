package workspace

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/examples"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A description is a job file as a form.
type description struct {
	Job     string `json:"job"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
	// Input is nil if the job file does not name its input in one string at its top.
	Input  *field  `json:"input"`
	Params []field `json:"params"`
	// Output is where the job writes. Replaces is set if a run would have to replace what is there.
	Output   string `json:"output,omitempty"`
	Replaces bool   `json:"replaces,omitempty"`
	// Problem says why the job cannot run as it is.
	Problem string `json:"problem,omitempty"`
}

type field struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Value is, for a Path that names something in the workspace, its path there.
	Value string `json:"value"`
	List  bool   `json:"list,omitempty"`
	Path  bool   `json:"path,omitempty"`
	// IsColumn is set if the value names columns: those of the parameter ColumnsOf, or else of the input.
	IsColumn  bool   `json:"is_column,omitempty"`
	ColumnsOf string `json:"columns_of,omitempty"`
	// Locked says why the value cannot be changed from the browser.
	Locked string `json:"locked,omitempty"`
}

// load reads a job file. A job's output is never taken for one, since its content may have come from the browser.
func (w *Workspace) load(job string) (*conf.Form, error) {
	info, err := w.stat(job)
	if err != nil {
		return nil, err
	}
	resolved, err := w.resolve(w.absolute(job))
	if err != nil {
		return nil, err
	}
	isJob := info.Mode().IsRegular() && path.Ext(job) == ".toml" && path.Ext(resolved) == ".toml"
	for folder := path.Dir(resolved); folder != "."; folder = path.Dir(folder) {
		isJob = isJob && !w.isOutput(folder)
	}
	if !isJob {
		return nil, fault.New(fault.Refused, "%s is not a job file", job)
	}
	form, err := conf.LoadForm(w.absolute(job))
	return form, w.shorten(err)
}

func (w *Workspace) describe(job string) (description, error) {
	form, err := w.load(job)
	if err != nil {
		return description{}, err
	}
	d := description{Job: job, Summary: summaryOf(form), Text: form.Text, Params: []field{}}
	if input, ok := form.Input(); ok && !strings.Contains(input, "{{") {
		d.Input = &field{Name: "input", Value: w.fromJob(job, input), Path: true}
	}
	for _, param := range form.Params {
		f := field{Name: param.Name, Description: param.Description, Value: param.Value, List: param.List, Path: param.Path, Locked: rulesFor(form, param).locked}
		if param.Path {
			f.Value = w.fromJob(job, param.Value)
		}
		for _, use := range form.Uses(param) {
			if use.Keys[len(use.Keys)-1] != "columns" || f.IsColumn && f.ColumnsOf == "" {
				continue
			}
			f.IsColumn, f.ColumnsOf = true, ""
			if at := slices.IndexFunc(form.Params, func(p conf.Param) bool { return p.Path && p.IsAllOf(use.Input) }); at >= 0 {
				f.ColumnsOf = form.Params[at].Name
			}
		}
		d.Params = append(d.Params, f)
	}
	planned, err := w.compile(job, form)
	if err != nil {
		d.Problem = err.Error()
		return d, nil
	}
	d.Output, _ = w.resolve(planned.Output.Location) // compile has resolved it already.
	_, missing := w.root.Lstat(d.Output)
	d.Replaces = missing == nil && planned.Output.IfExists != plan.Update
	return d, nil
}

var (
	globMarks = regexp.MustCompile(`[\\*?[\]{}]`)
	escapes   = regexp.MustCompile(`\\(.)`)
)

// fromJob converts a path in a job file to one in the workspace. It returns a pattern, or any other value, as it is.
func (w *Workspace) fromJob(job, written string) string {
	name := path.Join(path.Dir(job), escapes.ReplaceAllString(written, "$1"))
	switch info, err := w.stat(name); {
	case err != nil || written == "" || path.IsAbs(written):
		return written
	case info.IsDir():
		return name + "/"
	}
	return name
}

// toJob is the inverse of fromJob, for a path that must exist.
func (w *Workspace) toJob(job, name string) (string, error) {
	name = strings.TrimSuffix(name, "/")
	if _, err := w.stat(name); err != nil {
		return "", err
	}
	written, err := filepath.Rel(path.Dir(job), name)
	if strings.Contains(written, ":") || strings.HasPrefix(written, "~") || strings.HasPrefix(written, "-") {
		written = "./" + written // It must not be taken for a step, a URL, a home folder or an option.
	}
	return globMarks.ReplaceAllString(written, `\$0`), err
}

var folderName = regexp.MustCompile(`^[\pL\pN](?:[\pL\pM\pN _-]{0,62}[\pL\pM\pN])?$`)

// create copies a recipe into a new folder.
func (w *Workspace) create(_ context.Context, r request) (any, error) {
	recipe, err := examples.Find(r.Recipe)
	if err != nil {
		return nil, err
	}
	if !folderName.MatchString(r.Name) {
		return nil, fault.New(fault.Refused, "a job's name may have up to 64 letters and digits, with spaces, - and _ between them")
	}
	if err := w.root.Mkdir(r.Name, 0o777); errors.Is(err, fs.ErrExist) {
		return nil, fault.New(fault.Refused, "the workspace already has something called %q", r.Name).WithNext("choose another name")
	} else if err != nil {
		return nil, err
	}
	for _, file := range recipe.Files() {
		name := path.Join(r.Name, file.Path)
		if file.Path == examples.JobFile {
			file.Content = jobName.ReplaceAll(file.Content, []byte(`${1}"`+r.Name+`"`))
		}
		if err := errors.Join(w.root.MkdirAll(path.Dir(name), 0o777), w.root.WriteFile(name, file.Content, file.Mode)); err != nil {
			return nil, errors.Join(err, w.root.RemoveAll(r.Name))
		}
	}
	return w.describe(path.Join(r.Name, examples.JobFile))
}

// jobName matches a recipe's own name, which is its first key.
var jobName = regexp.MustCompile(`\A((?:#.*\n|\n)*name *= *)"[^"]*"`)

// save changes a job file's input and defaults. It leaves the file as it is unless the new one compiles, within the workspace.
func (w *Workspace) save(_ context.Context, r request) (any, error) {
	defer w.hold(r.Job)()
	form, err := w.load(r.Job)
	if err != nil {
		return nil, err
	}
	text, err := w.fill(form, r)
	if err != nil {
		return nil, err
	}
	if text != form.Text {
		if err := w.replace(r.Job, text); err != nil {
			return nil, err
		}
	}
	return w.describe(r.Job)
}

func (w *Workspace) fill(form *conf.Form, r request) (text string, err error) {
	input, values := "", map[string]string{}
	if r.Input != "" {
		if old, ok := form.Input(); !ok || strings.Contains(old, "{{") {
			return "", fault.New(fault.Refused, "this job's input can be changed only in its file")
		}
		if input, err = w.toJob(r.Job, r.Input); err != nil {
			return "", err
		}
	}
	for name, value := range r.Values {
		at := slices.IndexFunc(form.Params, func(p conf.Param) bool { return p.Name == name })
		if at < 0 {
			return "", fault.New(fault.Refused, "the job has no parameter %q", name)
		}
		param := form.Params[at]
		if param.Path && value != "" && value != conf.JobInput {
			if value, err = w.toJob(r.Job, value); err != nil {
				return "", err
			}
		}
		if param.IsNumber() {
			value = strings.TrimSpace(value)
		}
		if err := rulesFor(form, param).check(value); err != nil {
			return "", fault.New(fault.Refused, "%s %w", name, err)
		}
		values[name] = value
	}
	if strings.Contains(input, "{{") {
		return "", fault.New(fault.Refused, "the input's name must not hold {{")
	}
	return form.Fill(input, values)
}

// replace compiles a draft beside the job file, so that its relative paths mean the same, and then renames it into place.
func (w *Workspace) replace(job, text string) error {
	info, err := w.root.Lstat(job)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o200 == 0 {
		return fault.New(fault.Refused, "%s is read-only or a link, so it can be run only as it is", job)
	}
	if old, _ := w.root.ReadFile(job); bytes.Contains(old, []byte("\r\n")) { // Loading the file turned its line ends into LF.
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	draft := path.Join(path.Dir(job), ".draft-"+path.Base(job))
	_ = w.root.Remove(draft) // A crash may have left one.
	file, err := w.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	defer func() { _ = w.root.Remove(draft) }()
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chmod(info.Mode().Perm()), file.Sync(), file.Close()); err != nil {
		return err
	}
	form, err := conf.LoadForm(w.absolute(draft))
	if err == nil {
		_, err = w.compile(draft, form)
	}
	if err != nil {
		refusal := fault.From(w.shorten(err))
		refusal.Message = strings.ReplaceAll(refusal.Message, draft, job)
		return refusal
	}
	return w.root.Rename(draft, job)
}
