package imports

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A rule restricts what some packages may depend on, directly or not. Each list is of import paths
// with spaces between, and a path also stands for every package below it, unless it ends in $.
type rule struct {
	packages string
	// only lists the project's other packages that they may depend on.
	only string
	// never lists packages that they must not depend on, from the project or outside it.
	never string
}

const (
	// plainData holds the types that every layer shares.
	plainData = "sluice/internal/plan sluice/internal/protocol sluice/internal/fault sluice/internal/counter"
	// standalone holds the packages whose exported names are promised to other programs.
	standalone = "sluice/conf sluice/pipes sluice/spill sluice/fetch"

	nats          = "github.com/nats-io"
	remoteStorage = "github.com/aws github.com/colinmarc/hdfs"
	inputOutput   = "net$ net/http os/exec " + nats + " " + remoteStorage
)

var rules = []rule{
	{packages: "sluice/conf"},
	{packages: "sluice/pipes"},
	{packages: "sluice/spill"},
	{packages: "sluice/fetch"},
	{packages: plainData, never: inputOutput},
	{packages: "sluice/coordinator/scheduler", only: plainData, never: inputOutput},
	{packages: "sluice/internal/storage", only: plainData + " sluice/internal/cluster/httpauth sluice/internal/cluster/tokentls", never: nats},
	{packages: "sluice/internal/data", only: plainData + " " + standalone + " sluice/internal/storage sluice/internal/cluster/httpauth sluice/internal/cluster/tokentls", never: nats},
	{packages: "sluice/internal", only: standalone},
	{packages: "sluice/coordinator", only: standalone + " sluice/internal"},
	{packages: "sluice/executor", only: standalone + " sluice/internal"},
	// The engine has no Hadoop mode: it sees Hadoop's habits only as values in a plan.
	{packages: "sluice/coordinator sluice/executor", only: "sluice", never: "sluice/internal/frontend/hadoop sluice/internal/frontend/jobfile"},
	{packages: "sluice/executor/task", only: "sluice", never: nats},
	{packages: "sluice/cmd/sluice/display", only: plainData + " sluice/internal/frontend/terminal", never: inputOutput},
	{packages: "sluice/cmd/sluice/daemon sluice/cmd/sluice/settings", only: "sluice", never: "sluice/cmd/sluice/driver sluice/cmd/sluice/display"},
}

func TestImportsRunOneWay(t *testing.T) {
	for _, system := range []string{"linux", "darwin"} {
		imports := listImports(t, system)
		for _, rule := range rules {
			for _, path := range strings.Fields(rule.packages + " " + rule.only + " " + rule.never) {
				if !imports.has(path) {
					t.Errorf("a rule names %s, which is no package", path)
				}
			}
			for _, chain := range rule.violations(imports) {
				t.Errorf("on %s, a forbidden dependency: %s", system, chain)
			}
		}
	}
}

func TestATransitiveImportIsFound(t *testing.T) {
	imports := graph{
		"sluice/a":       {"sluice/a/inner", "sluice/b"},
		"sluice/a/inner": {"fmt"},
		"sluice/b":       {"library", "sluice/c"},
		"library":        {"net/http"},
	}
	got := rule{packages: "sluice/a", only: "sluice/b", never: "net"}.violations(imports)
	want := []string{"sluice/a > sluice/b > library > net/http", "sluice/a > sluice/b > sluice/c"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A graph gives each package's direct imports.
type graph map[string][]string

func listImports(t *testing.T, system string) graph {
	list := exec.Command("go", "list", "-deps", "-f", "{{.Dir}}\t{{.ImportPath}} {{join .Imports \" \"}}", "sluice/...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system), os.Stderr
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := graph{}
	for line := range strings.Lines(string(listing)) {
		folder, paths, _ := strings.Cut(line, "\t")
		fields := strings.Fields(paths)
		imports[fields[0]] = fields[1:]
		// go test reuses a result until something that the test itself has read changes.
		if _, err := os.ReadDir(folder); err != nil {
			t.Fatal(err)
		}
	}
	return imports
}

func (g graph) has(root string) bool {
	for path := range g {
		if within(path, root) {
			return true
		}
	}
	return false
}

func within(path, roots string) bool {
	return slices.ContainsFunc(strings.Fields(roots), func(root string) bool {
		return path+"$" == root || strings.HasPrefix(path+"/", root+"/")
	})
}

// violations gives a chain of imports to each forbidden package that is reached.
func (r rule) violations(imports graph) (chains []string) {
	seen := map[string]bool{}
	var visit func(path, chain string)
	visit = func(path, chain string) {
		for _, next := range imports[path] {
			if seen[next] || within(next, r.packages) {
				continue
			}
			seen[next] = true
			if within(next, r.never) || within(next, "sluice") && !within(next, r.only) {
				chains = append(chains, chain+" > "+next)
			} else {
				visit(next, chain+" > "+next)
			}
		}
	}
	for path := range imports {
		if within(path, r.packages) {
			visit(path, path)
		}
	}
	slices.Sort(chains)
	return chains
}
