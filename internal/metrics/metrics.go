// Package metrics serves numbers in Prometheus's text format.
package metrics

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Type says how a metric changes.
type Type string

// The types.
const (
	Gauge   Type = "gauge"
	Counter Type = "counter"
)

// A Page is the answer to one scrape.
type Page struct{ text bytes.Buffer }

// Add adds a metric without labels.
func (p *Page) Add(kind Type, name, help string, value float64) {
	p.describe(kind, name, help)
	fmt.Fprintf(&p.text, "%s %s\n", name, number(value))
}

// AddBy adds a metric with a value for each value of one label, which may be any text.
func (p *Page) AddBy(kind Type, name, help, label string, values map[string]float64) {
	p.describe(kind, name, help)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&p.text, "%s{%s=\"%s\"} %s\n", name, label, escapes.Replace(strings.ToValidUTF8(key, "\ufffd")), number(values[key]))
	}
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (p *Page) describe(kind Type, name, help string) {
	fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

// Handler serves what gather adds, and the process's own figures. If gather fails, so does the
// scrape: numbers that are left out could pass for zero.
func Handler(gather func(context.Context, *Page) error) http.Handler {
	started := time.Now()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p Page
		if err := gather(r.Context(), &p); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		p.Add(Gauge, "process_start_time_seconds", "When the process started.", float64(started.Unix()))
		p.Add(Counter, "process_cpu_seconds_total", "Processor time of the process itself.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
		p.Add(Gauge, "go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
		p.Add(Gauge, "go_memstats_heap_inuse_bytes", "Heap memory in use.", float64(memory.HeapInuse))
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = p.text.WriteTo(w) // It fails only if the client has gone.
	})
}

// Bit is 1 for true and 0 for false.
func Bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
