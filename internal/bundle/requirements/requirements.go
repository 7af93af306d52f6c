// Package requirements finds the local files that a pip requirements file refers to. The front end
// calls Read to ship them, and the executor calls Read and Digest to name the virtualenv that they
// build. Installing is left to the executor.
package requirements

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far larger than a requirements file with the hashes of a thousand packages.
const maxFileBytes = 16 << 20

// A Kind says what the installer does with a local file or folder.
type Kind int

// The kinds of Input.
const (
	// List is a file of requirements or constraints.
	List Kind = iota
	// Package is a wheel, a source archive or a project's folder.
	Package
	// Links is where --find-links looks for packages.
	Links
)

// An Input is a local file or folder that an installation reads.
type Input struct {
	// Path is absolute, or relative to the folder in which the installer runs.
	Path string
	Kind Kind
}

// A File is a parsed requirements file: everything that decides what it installs, except the package indexes.
type File struct {
	// Dir is the folder in which the installer runs.
	Dir string
	// Inputs lists the local files that the installation reads, starting with the requirements file itself.
	Inputs []Input
	// Variables are the names that the files use as ${NAME}.
	Variables []string

	env map[string]string
}

// syntax holds the patterns of pip's requirements format. They are compiled on first use.
var syntax = sync.OnceValue(func() (s struct{ comment, variable, option, lineOptions, extras, named, archive *regexp.Regexp }) {
	s.comment = regexp.MustCompile(`(^|\s)#.*`)
	s.variable = regexp.MustCompile(`\$\{([A-Z0-9_]+)\}`)
	s.option = regexp.MustCompile(`(?:^|\s)(--requirement|--constraint|--editable|--find-links|-[rcef])(?:=|\s*)("[^"]*"|'[^']*'|(?:\\.|\S)+)`)
	s.lineOptions = regexp.MustCompile(`\s*;.*|\s+--[a-z].*|\s+-C.*`)
	s.extras = regexp.MustCompile(`\[[^\]/]*\]$`)
	s.named = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*\s*(\[[^\]]*\])?\s*@\s*`)
	s.archive = regexp.MustCompile(`(?i)\.(whl|zip|tar|tgz|tbz|txz|tar\.(gz|bz2|xz))$`)
	return s
})

// Read finds the inputs of a requirements file, as pip would if it ran in dir with the variables env. It skips a
// line that needs a variable which env lacks.
func Read(dir, file string, env map[string]string) (*File, error) {
	r := &File{Dir: dir, env: env}
	if err := r.add(Input{file, List}); err != nil {
		return nil, err
	}
	for _, setting := range []struct {
		name string
		kind Kind
	}{{"PIP_CONSTRAINT", List}, {"UV_CONSTRAINT", List}, {"PIP_FIND_LINKS", Links}, {"UV_FIND_LINKS", Links}} {
		for _, location := range strings.Fields(strings.ReplaceAll(env[setting.name], ",", " ")) {
			if err := r.addLocation(location, setting.kind, "."); err != nil {
				return nil, fmt.Errorf("%s: %w", setting.name, err)
			}
		}
	}
	return r, nil
}

// Locate returns an input's absolute path.
func (r *File) Locate(input Input) string {
	if filepath.IsAbs(input.Path) {
		return input.Path
	}
	return filepath.Join(r.Dir, input.Path)
}

func (r *File) exists(path string) bool {
	_, err := os.Stat(r.Locate(Input{Path: path}))
	return !errors.Is(err, fs.ErrNotExist)
}

func (r *File) add(input Input) error {
	input.Path = filepath.Clean(input.Path)
	switch {
	case slices.Contains(r.Inputs, input):
		return nil
	case r.exists(input.Path):
		r.Inputs = append(r.Inputs, input)
	case filepath.IsAbs(input.Path) || input.Kind == Links:
		return nil // Neither is an error: an absolute path may exist on the executor, and the installer ignores a missing --find-links folder.
	default:
		return fmt.Errorf("%s does not exist", input.Path)
	}
	if input.Kind != List {
		return nil
	}
	text, err := readText(r.Locate(input))
	if err != nil {
		return fmt.Errorf("%s %w", input.Path, err)
	}
	joined := ""
	for i, line := range strings.Split(text+"\n", "\n") {
		start, continues := strings.CutSuffix(line, `\`)
		if continues && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			joined += start
			continue
		}
		if err := r.addLine(joined+line, filepath.Dir(input.Path)); err != nil {
			return fmt.Errorf("%s:%d: %w", input.Path, i+1, err)
		}
		joined = ""
	}
	return nil
}

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return "", errors.New("is not a requirements file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	if slices.Contains(text, 0) {
		return "", errors.New("is not text; save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// addLine adds the inputs that one line names. The file that contains the line is in folder.
func (r *File) addLine(line, folder string) error {
	s := syntax()
	line = s.variable.ReplaceAllStringFunc(strings.TrimSpace(s.comment.ReplaceAllString(line, "")), r.expand)
	if !strings.HasPrefix(line, "-") {
		return r.addPackage(s.lineOptions.ReplaceAllString(line, ""))
	}
	for _, match := range s.option.FindAllStringSubmatch(line, -1) {
		value := strings.ReplaceAll(strings.Trim(match[2], `"'`), `\ `, " ")
		var err error
		switch match[1] {
		case "-e", "--editable":
			err = r.addEditable(value)
		case "-f", "--find-links":
			err = r.addLinks(value, folder)
		default:
			err = r.addLocation(value, List, folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *File) expand(reference string) string {
	name := strings.Trim(reference, "${}")
	if !slices.Contains(r.Variables, name) {
		r.Variables = append(r.Variables, name)
	}
	if r.env[name] == "" {
		return reference
	}
	return r.env[name]
}

// addPackage adds a requirement that is a path. It skips a package name, which is looked up in an index.
func (r *File) addPackage(requirement string) error {
	s := syntax()
	location := s.extras.ReplaceAllString(s.named.ReplaceAllString(requirement, ""), "")
	if strings.HasPrefix(location, ".") || strings.HasPrefix(location, "file:") || strings.Contains(location, "/") || s.archive.MatchString(location) {
		return r.addLocation(location, Package, ".")
	}
	return nil
}

// addEditable treats even a bare name as a folder, if such a folder exists.
func (r *File) addEditable(requirement string) error {
	if folder := syntax().extras.ReplaceAllString(requirement, ""); r.exists(folder) {
		return r.add(Input{folder, Package})
	}
	return r.addPackage(requirement)
}

// addLinks resolves a --find-links location against the folder of the current file first, as pip does.
func (r *File) addLinks(location, folder string) error {
	if !r.exists(filepath.Join(folder, location)) {
		folder = "."
	}
	return r.addLocation(location, Links, folder)
}

// addLocation adds a path or a file: URL, which may be relative to folder. It skips other URLs.
func (r *File) addLocation(location string, kind Kind, folder string) error {
	if strings.Contains(location, "${") {
		return nil
	}
	if rest, isFile := strings.CutPrefix(location, "file:"); isFile {
		rest, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(rest, "//localhost"), "//"), "#")
		path, err := url.PathUnescape(rest)
		if err != nil {
			return err
		}
		location = path
	} else if strings.Contains(location, "://") || strings.HasPrefix(location, "git+") {
		return nil
	}
	if !filepath.IsAbs(location) {
		location = filepath.Join(folder, location)
	}
	return r.add(Input{location, kind})
}
