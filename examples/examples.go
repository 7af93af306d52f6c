// Package examples embeds the examples, so that `sluice init` and the web pages can copy them out of the binary.
//
// An example is a folder with a job.toml, whose first line is a comment that says what it does. Files that several
// examples share are kept once, in lib, and a job file names them as in files = ["../lib/pregel.py"]. A copy gets them
// beside its job file, so that it needs nothing outside its folder.
package examples

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/conf/typo"
	"sluice/internal/fault"
)

// The patterns leave out what a run in place writes, such as out/ and __pycache__/.
//
//go:embed [a-z]*/[A-Za-z]*.* [a-z]*/input chain/raw nginx/crontab
var embedded embed.FS

// JobFile is the name of each example's main job file.
const JobFile = "job.toml"

// An Example is a job that runs as it is on its own sample.
type Example struct {
	Name string
	// Summary is one sentence.
	Summary string
}

// A File is one of the files of an example's copy.
type File struct {
	// Path is relative to the copy's folder, with slashes.
	Path    string
	Content []byte
	Mode    fs.FileMode
}

// List returns all the examples, by name.
func List() []Example {
	jobs, _ := fs.Glob(embedded, "*/"+JobFile) // The pattern is valid.
	examples := make([]Example, len(jobs))
	for i, job := range jobs {
		firstLine, _, _ := strings.Cut(string(read(job)), "\n")
		examples[i] = Example{Name: path.Dir(job), Summary: strings.TrimPrefix(firstLine, "# ")}
	}
	return examples
}

// Find returns the example with the given name.
func Find(name string) (Example, error) {
	var names []string
	for _, example := range List() {
		if example.Name == name {
			return example, nil
		}
		names = append(names, example.Name)
	}
	hint := ""
	if i := slices.IndexFunc(names, func(known string) bool { return len(name) > 2 && strings.Contains(known, name) }); i >= 0 {
		hint = "; did you mean " + names[i] + "?"
	} else if match := typo.Nearest(name, names); match != "" {
		hint = "; did you mean " + match + "?"
	}
	return Example{}, fault.New(fault.Refused, "no example is named %q%s", name, hint).WithNext("sluice init --list")
}

// Params returns the parameters of the example's main job file.
func (e Example) Params() ([]conf.Param, error) {
	job := path.Join(e.Name, JobFile)
	return conf.ParseParams(job, string(read(job)))
}

// Files returns the files of a copy of the example.
func (e Example) Files() []File {
	const lib = "../lib/"
	shared := regexp.MustCompile(regexp.QuoteMeta(lib) + `([\w.-]+)`)
	var files []File
	add := func(name string, content []byte) {
		file := File{Path: name, Content: content, Mode: 0o666}
		if bytes.HasPrefix(content, []byte("#!")) { // Embedding keeps no modes.
			file.Mode = 0o777
		}
		if !slices.ContainsFunc(files, func(other File) bool { return other.Path == name }) {
			files = append(files, file)
		}
	}
	_ = fs.WalkDir(embedded, e.Name, func(name string, entry fs.DirEntry, err error) error { // Embedded files cannot fail.
		if err != nil || entry.IsDir() {
			return err
		}
		content := read(name)
		switch path.Ext(name) {
		case ".toml":
			for _, match := range shared.FindAllSubmatch(content, -1) {
				add(string(match[1]), read("lib/"+string(match[1])))
			}
			content = bytes.ReplaceAll(content, []byte(lib), nil)
		case ".md": // Its commands then run in the copy's folder.
			content = []byte(strings.NewReplacer(lib, "", "examples/"+e.Name+"/", "").Replace(string(content)))
		}
		add(strings.TrimPrefix(name, e.Name+"/"), content)
		return nil
	})
	return files
}

// read returns an embedded file that is known to exist.
func read(name string) []byte {
	content, _ := embedded.ReadFile(name)
	return content
}

// Write writes files into a folder, which it creates if need be. It writes nothing if the folder already has one of
// their names. That includes input/, since the sample would be mixed with the user's data.
func Write(folder string, files []File) error {
	for _, file := range files {
		top, _, _ := strings.Cut(file.Path, "/")
		taken := filepath.Join(folder, top)
		if _, err := os.Lstat(taken); err == nil {
			return fault.New(fault.Refused, "%s already exists, so nothing was written", taken).WithNext("name a new folder")
		}
	}
	for _, file := range files {
		if err := create(filepath.Join(folder, file.Path), file); err != nil {
			return fault.New(fault.Refused, "cannot write the job: %w", err)
		}
	}
	return nil
}

func create(name string, file File) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	created, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode)
	if err != nil {
		return err
	}
	_, err = created.Write(file.Content)
	return errors.Join(err, created.Close())
}
