package api

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite api.txt")

var public = []string{"conf", "fetch", "pipes", "spill"}

func TestTheListingIsCurrent(t *testing.T) {
	var now []string
	for _, name := range public {
		now = append(now, exports(t, "../"+name, "linux")...)
	}
	if *update {
		check(t, os.WriteFile("api.txt", []byte(strings.Join(now, "")), 0o644))
	}
	text, err := os.ReadFile("api.txt")
	check(t, err)
	promised := slices.Collect(strings.Lines(string(text)))
	for _, line := range without(promised, now) {
		t.Errorf("gone or changed, which breaks the programs that use it: %s", line)
	}
	for _, line := range without(now, promised) {
		t.Errorf("new; run make api if it is to be kept for good: %s", line)
	}
}

func TestEverySystemHasTheSameAPI(t *testing.T) {
	for _, name := range public {
		linux, mac := exports(t, "../"+name, "linux"), exports(t, "../"+name, "darwin")
		if !slices.Equal(linux, mac) {
			t.Errorf("only Linux has %q, and only macOS %q", without(linux, mac), without(mac, linux))
		}
	}
}

func TestWhatIsListed(t *testing.T) {
	want := `sample: const First Kind = iota
sample: const Second Kind = iota (1 later)
sample: embedded Thing io.Reader
sample: field Thing.A int
sample: field Thing.B int
sample: func (*Thing) Do(int, int, ...string) (int, error)
sample: func New() *Thing
sample: method Doer.Do func(int) error
sample: type Doer interface
sample: type Kind int
sample: type Thing struct
sample: var ErrGone
`
	if got := strings.Join(exports(t, "testdata/sample", "linux"), ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// A listing has a line for each name. It is made from the source, so it needs nothing compiled.
type listing struct {
	t     *testing.T
	name  string
	lines []string
}

func exports(t *testing.T, folder, system string) []string {
	platform := build.Default
	platform.GOOS = system
	found, err := platform.ImportDir(folder, 0)
	check(t, err)
	l := listing{t: t, name: found.Name}
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(folder, name), nil, parser.SkipObjectResolution)
		check(t, err)
		ast.Inspect(file, dropParameterNames)
		for _, declaration := range file.Decls {
			switch d := declaration.(type) {
			case *ast.FuncDecl:
				l.addFunction(d)
			case *ast.GenDecl:
				l.addGroup(d)
			}
		}
	}
	slices.Sort(l.lines)
	return l.lines
}

// dropParameterNames leaves parameter names out of the listing, since no caller can depend on them.
func dropParameterNames(node ast.Node) bool {
	if function, ok := node.(*ast.FuncType); ok {
		for _, list := range []*ast.FieldList{function.Params, function.Results} {
			if list == nil {
				continue
			}
			var bare []*ast.Field
			for _, field := range list.List {
				bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
			}
			list.List = bare
		}
	}
	return true
}

func (l *listing) add(words ...string) {
	l.lines = append(l.lines, fmt.Sprintf("%s: %s\n", l.name, strings.Join(strings.Fields(strings.Join(words, " ")), " ")))
}

func (l *listing) source(node ast.Expr) string {
	var text bytes.Buffer
	if node != nil {
		check(l.t, format.Node(&text, token.NewFileSet(), node))
	}
	return text.String()
}

func (l *listing) addFunction(d *ast.FuncDecl) {
	receiver := ""
	if d.Recv != nil {
		if receiver = "(" + l.source(d.Recv.List[0].Type) + ")"; !token.IsExported(strings.TrimLeft(receiver, "(*")) {
			return
		}
	}
	if d.Name.IsExported() {
		l.add("func", receiver, d.Name.Name+strings.TrimPrefix(l.source(d.Type), "func"))
	}
}

func (l *listing) addGroup(d *ast.GenDecl) {
	var valued *ast.ValueSpec // A constant with no value repeats the last one that has one.
	steps := 0
	for _, spec := range d.Specs {
		switch s := spec.(type) {
		case *ast.TypeSpec:
			if s.Name.IsExported() {
				l.addType(s)
			}
		case *ast.ValueSpec:
			if steps++; s.Values != nil {
				valued, steps = s, 0
			}
			for i, name := range s.Names {
				switch {
				case !name.IsExported():
				case d.Tok == token.VAR:
					l.add("var", name.Name, l.source(s.Type))
				case steps == 0:
					l.add("const", name.Name, l.source(s.Type), "=", l.source(s.Values[i]))
				default:
					l.add("const", name.Name, l.source(valued.Type), "=", l.source(valued.Values[i]), fmt.Sprintf("(%d later)", steps))
				}
			}
		}
	}
}

func (l *listing) addType(s *ast.TypeSpec) {
	name := s.Name.Name
	switch kind := s.Type.(type) {
	case *ast.StructType:
		l.add("type", name, "struct")
		l.addMembers("field", name, kind.Fields)
	case *ast.InterfaceType:
		l.add("type", name, "interface")
		l.addMembers("method", name, kind.Methods)
	default:
		if s.Assign.IsValid() {
			name += " ="
		}
		l.add("type", name, l.source(kind))
	}
}

func (l *listing) addMembers(kind, owner string, members *ast.FieldList) {
	for _, member := range members.List {
		if member.Names == nil {
			l.add("embedded", owner, l.source(member.Type))
		}
		for _, name := range member.Names {
			if name.IsExported() {
				l.add(kind, owner+"."+name.Name, l.source(member.Type))
			}
		}
	}
}
