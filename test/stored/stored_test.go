package stored

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var release = flag.String("release", "", "list today's fields in testdata, under this name")

// formats gives the Go type at the top of each stored format. Gob stores fields under their Go names.
var formats = []struct {
	name, pkg, goType string
	gob               bool
}{
	{"plan", "internal/plan", "Job", false},
	{"files", "internal/plan", "fileJSON", false},
	{"layout", "internal/plan", "Layout", true},
	{"journal", "coordinator/scheduler", "JournalRecord", false},
	{"snapshot", "coordinator/scheduler", "savedJob", false},
	{"history-job", "internal/protocol", "Job", false},
	{"history-attempt", "internal/protocol", "Attempt", false},
	{"manifest", "internal/data/output", "manifest", false},
	{"commit-intent", "internal/data/output", "intent", false},
}

// cacheKeys matches the fields that only fed the keys of a release's cache. Another build has other keys.
var cacheKeys = regexp.MustCompile(`\.uses\.|^layout\.Reuse\.(Step|Site) |\.(listing|found)\.key `)

func TestReleasedFieldsAreStillRead(t *testing.T) {
	sources := sourceImporter{}
	var fields []string
	for _, format := range formats {
		pkg, err := sources.Import("sluice/" + format.pkg)
		check(t, err)
		root := pkg.Scope().Lookup(format.goType)
		if root == nil {
			t.Fatalf("%s has no type %s; give its new name in the table of formats", format.pkg, format.goType)
		}
		fields = append(fields, leaves(format.name, root.Type(), format.gob)...)
	}
	if *release != "" {
		check(t, os.WriteFile("testdata/"+*release+".txt", []byte(strings.Join(fields, "")), 0o644))
	}
	listings, err := filepath.Glob("testdata/*.txt")
	if len(listings) == 0 {
		t.Fatal("no release is listed: ", err)
	}
	for _, listing := range listings {
		text, err := os.ReadFile(listing)
		check(t, err)
		for field := range strings.Lines(string(text)) {
			path, _, _ := strings.Cut(field, " ")
			// A field that is no longer read is passed over, but one whose type has changed is an error.
			reused := slices.ContainsFunc(fields, regexp.MustCompile(`^`+regexp.QuoteMeta(path)+`\W`).MatchString)
			if !slices.Contains(fields, field) && (reused || !cacheKeys.MatchString(field)) {
				t.Errorf("%s stored a field that is no longer read: %s", listing, field)
			}
		}
	}
}

// leaves gives a line for each scalar in a type, such as "plan.stages[].name string".
func leaves(path string, of types.Type, gob bool) (lines []string) {
	if of.String() == "time.Time" {
		return []string{path + " time\n"}
	}
	switch of := of.Underlying().(type) {
	case *types.Pointer:
		return leaves(path, of.Elem(), gob)
	case interface{ Elem() types.Type }:
		return leaves(path+"[]", of.Elem(), gob)
	case *types.Struct:
		for i := range of.NumFields() {
			field, name := of.Field(i), ""
			if !gob {
				name, _, _ = strings.Cut(reflect.StructTag(of.Tag(i)).Get("json"), ",")
			}
			if field.Embedded() && name == "" && !gob {
				lines = append(lines, leaves(path, field.Type(), gob)...)
			} else if field.Exported() && name != "-" {
				lines = append(lines, leaves(path+"."+cmp.Or(name, field.Name()), field.Type(), gob)...)
			}
		}
		return lines
	default:
		if of == types.Typ[types.Invalid] {
			panic(path + " has a type from a package that sourceImporter does not read")
		}
		return []string{fmt.Sprintln(path, of)}
	}
}

// A sourceImporter reads the project's declarations, unexported ones too. Of other packages it knows
// only those whose types are stored.
type sourceImporter map[string]*types.Package

func (s sourceImporter) Import(path string) (*types.Package, error) {
	if s[path] != nil {
		return s[path], nil
	}
	if !strings.HasPrefix(path, "sluice/") && !slices.Contains([]string{"time", "encoding/json", "io/fs"}, path) {
		return nil, errors.ErrUnsupported
	}
	folder, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", path).Output()
	if err == nil {
		s[path], err = s.parse(path, strings.TrimSpace(string(folder)))
	}
	return s[path], err
}

func (s sourceImporter) parse(path, folder string) (*types.Package, error) {
	found, err := build.ImportDir(folder, 0)
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(folder, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	// The errors are about the packages that are not read.
	config := types.Config{Importer: s, IgnoreFuncBodies: true, Error: func(error) {}}
	pkg, _ := config.Check(path, positions, files, nil)
	return pkg, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
