package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A document is one input file of an example.
type document struct{ name, text string }

// TestExamples compares the simple examples' output, and their expected.txt, with an answer worked out here.
// test/recipes runs all the examples, and checks the others against outside implementations.
func TestExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	answers := map[string]func(*testing.T, []document) []string{
		"wordcount-python": countWords, "wordcount-shell": countWords, "grep": findServerErrors, "inverted-index": indexWords, "nginx": reportRequests,
	}
	for name, answer := range answers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := filepath.Join("../../examples", name)
			want := strings.Join(answer(t, readDocuments(t, folder)), "\n") + "\n"
			if got := output(t, exec.Command("sluice", "run", filepath.Join(folder, "job.toml"), "--output", "-")); got != want {
				t.Errorf("the job printed\n%s\nwant\n%s", got, want)
			}
			if got := must(os.ReadFile(filepath.Join(folder, "expected.txt")))(t); string(got) != want {
				t.Errorf("expected.txt holds\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return string(stdout)
}

func readDocuments(t *testing.T, folder string) []document {
	var documents []document
	for _, path := range must(filepath.Glob(filepath.Join(folder, "input", "*")))(t) {
		documents = append(documents, document{filepath.Base(path), string(must(os.ReadFile(path))(t))})
	}
	return documents
}

// occurrences lists the words in order, each with its document's name once for every occurrence.
func occurrences(documents []document, line func(word string, names []string) string) []string {
	names := map[string][]string{}
	for _, d := range documents {
		for _, word := range regexp.MustCompile(`\w+`).FindAllString(strings.ToLower(d.text), -1) {
			names[word] = append(names[word], d.name)
		}
	}
	var lines []string
	for _, word := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, line(word, names[word]))
	}
	return lines
}

func countWords(_ *testing.T, documents []document) []string {
	return occurrences(documents, func(word string, names []string) string {
		return fmt.Sprintf("%s\t%d", word, len(names))
	})
}

func indexWords(_ *testing.T, documents []document) []string {
	return occurrences(documents, func(word string, names []string) string {
		return word + "\t" + strings.Join(slices.Compact(names), ",")
	})
}

func findServerErrors(_ *testing.T, documents []document) []string {
	var lines []string
	for _, d := range documents {
		for line := range strings.Lines(d.text) {
			if status := strings.Fields(line)[3]; status >= "500" {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}
