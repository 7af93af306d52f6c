package jobfile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sluice/conf"
	"sluice/internal/plan"
)

// spec writes an order back as options of sort.
func spec(order plan.Order) []string {
	var options []string
	for _, key := range order.Keys {
		option := fmt.Sprint("-k", key.StartField)
		if key.StartChar > 0 {
			option += fmt.Sprint(".", key.StartChar)
		}
		if key.EndField > 0 {
			option += fmt.Sprint(",", key.EndField)
		}
		if key.EndChar > 0 {
			option += fmt.Sprint(".", key.EndChar)
		}
		for i, set := range []bool{key.Numeric, key.General, key.Fold, key.Reverse} {
			if set {
				option += string("ngfr"[i])
			}
		}
		options = append(options, option)
	}
	return options
}

func sortedStep(t *testing.T, sort string, keyFields, reducers int) *conf.Step {
	t.Helper()
	settings := fmt.Sprintf("sort = %q\nkey_fields = %d\nreducers = %d\nseparator = ','", sort, keyFields, reducers)
	job, err := conf.Load(writeJob(t, settings))
	if err != nil {
		t.Fatal(err)
	}
	return &job.Steps[0]
}

func TestOrder(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		sort                string
		keyFields, reducers int
		want                string
	}{
		{"-k1,1", 1, 2, ""},
		{"-k1,1r", 1, 2, "-k1,1r"},
		{"-k1,1 -k2,2nr", 1, 2, "-k1,1 -k2,2nr"},
		{"-k1,2 -k3,3", 2, 2, "-k1,2 -k3,3"},
		{"-k1,1n -k2,2", 1, 2, "-k1,1n -k1,1 -k2,2"},
		{"-k1,1f", 1, 2, "-k1,1f -k1,1"},
		{"-k2,2n -k1,1", 2, 2, "-k2,2n -k1,1 -k1,2"},
		{"-k1", 1, 2, "-k1,1 -k1"},
		{"-k1,2r", 1, 2, "-k1,1r -k1,2r"},
		{"-n", 1, 2, "-k1,1n -k1,1 -k1n"},
		{"-k1.3,1 -k1,1", 1, 2, "-k1.3,1 -k1,1"},
		{"-k2,2", 1, 2, refused},
		{"-k2,2 -k1,1", 1, 2, refused},
		{"-k1,1", 2, 2, refused},
		{"-k1,1 -k3,3", 2, 2, refused},
		{"-k1.2,1", 1, 2, refused},
		{"-k1,1.3", 1, 2, refused},
		{"-k1,1.3 -k1,1", 1, 2, refused},
		{"-k2,2nr", 1, 1, "-k2,2nr"},
		{"-k1,1n -k2,2", 1, 1, "-k1,1n -k2,2"},
		{"-k0", 1, 1, refused},
	} {
		order, err := order(sortedStep(t, c.sort, c.keyFields, c.reducers))
		got := strings.Join(spec(order), " ")
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

// TestAcceptedOrdersKeepKeysTogether has sort itself apply random orders to lines made to tie.
func TestAcceptedOrdersKeepKeysTogether(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var lines strings.Builder
	for range 400 {
		for range random.IntN(4) {
			lines.WriteString(pick("", "1", "01", "a", "A", "a b", "ab") + ",")
		}
		lines.WriteString(pick("", "1", "a") + "\n")
	}
	for accepted := 0; accepted < 60; {
		var sort string
		for range 1 + random.IntN(3) {
			sort += " -k" + pick("1", "1", "2", "1.2") + pick("", ",2", ",2", ",3", ",2.2", ",1") + pick("", "", "n", "f", "r", "g")
		}
		keyFields := 1 + random.IntN(2)
		order, err := order(sortedStep(t, sort, keyFields, 2))
		if err != nil || order.Keys == nil {
			continue
		}
		accepted++
		if keys := keyRuns(t, lines.String(), order, keyFields); len(slices.Compact(slices.Sorted(slices.Values(keys)))) != len(keys) {
			t.Errorf("%s with %d key fields became %v, which scatters a key", sort, keyFields, spec(order))
		}
	}
}

// keyRuns sorts lines, and gives the key of each run of lines that share one.
func keyRuns(t *testing.T, lines string, order plan.Order, keyFields int) []string {
	sort := exec.Command("sort", append([]string{"-s", "-t,"}, spec(order)...)...)
	sort.Stdin, sort.Env = strings.NewReader(lines), append(os.Environ(), "LC_ALL=C")
	sorted, err := sort.Output()
	if err != nil {
		t.Fatal(err)
	}
	var keys []string
	for line := range strings.Lines(string(sorted)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ",")
		keys = append(keys, strings.Join(fields[:min(len(fields), keyFields)], ","))
	}
	return slices.Compact(keys)
}
