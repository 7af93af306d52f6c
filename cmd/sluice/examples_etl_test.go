package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// rowsOf cuts the lines of all documents into fields.
func rowsOf(documents []document, separator string) (rows [][]string) {
	for _, d := range documents {
		for line := range strings.Lines(d.text) {
			rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), separator))
		}
	}
	return rows
}

func number(t *testing.T, text string) float64 { return must(strconv.ParseFloat(text, 64))(t) }

func describeColumns(t *testing.T, documents []document) (lines []string) {
	for _, column := range []string{"flow", "level", "temperature"} {
		var values []float64
		var gaps int
		var sum, squares float64
		for _, d := range documents {
			rows := must(csv.NewReader(strings.NewReader(d.text)).ReadAll())(t)
			for _, row := range rows[1:] {
				if cell := row[slices.Index(rows[0], column)]; cell == "" {
					gaps++
				} else {
					values, sum = append(values, number(t, cell)), sum+number(t, cell)
				}
			}
		}
		n := float64(len(values))
		for _, value := range values {
			squares += (value - sum/n) * (value - sum/n)
		}
		lines = append(lines, fmt.Sprintf("%s\t%.0f\t%d\t%.3f\t%.3f\t%.3f\t%.3f",
			column, n, gaps, slices.Min(values), slices.Max(values), sum/n, math.Sqrt(squares/(n-1))))
	}
	return lines
}

func cleanPayments(t *testing.T, documents []document) (lines []string) {
	reader := csv.NewReader(strings.NewReader(documents[0].text))
	reader.Comma, reader.FieldsPerRecord = ';', -1
	for _, row := range must(reader.ReadAll())(t)[2:] {
		for i, cell := range row {
			row[i] = strings.Join(strings.Fields(cell), " ")
		}
		day, notDate := time.Parse("2.1.2006", row[0])
		amount := strings.TrimRight(row[len(row)-1], " €")
		reject := func(reason string) { lines = append(lines, "rejected\t"+reason+"\t"+strings.Join(row, "\t")) }
		switch {
		case strings.Join(row, "") == "":
		case len(row) != 3:
			reject("columns")
		case notDate != nil:
			reject("date")
		case regexp.MustCompile(`\.\d?\d?$`).MatchString(amount):
			reject("amount")
		default:
			euros := number(t, strings.NewReplacer(".", "", ",", ".").Replace(amount))
			lines = append(lines, fmt.Sprintf("good\t%s\t%s\t%.0f", day.Format(time.DateOnly), row[1], 100*euros))
		}
	}
	return lines
}

func drawSample(_ *testing.T, documents []document) (lines []string) {
	groups := map[string][]string{}
	for _, row := range rowsOf(documents, "\t") {
		groups[row[1]] = append(groups[row[1]], strings.Join(row, "\t"))
	}
	ticket := func(line string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte("2026 "+line))) }
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group := groups[name]
		slices.SortFunc(group, func(a, b string) int { return cmp.Compare(ticket(a), ticket(b)) })
		lines = append(lines, group[:min(len(group), 3)]...)
	}
	return lines
}

func keepNewest(_ *testing.T, documents []document) (lines []string) {
	newest := map[string][]string{}
	for _, row := range rowsOf(documents, "\t") {
		if address := strings.ToLower(strings.TrimSpace(row[1])); newest[address] == nil || row[0] > newest[address][0] {
			newest[address] = row
		}
	}
	for _, address := range slices.Sorted(maps.Keys(newest)) {
		lines = append(lines, strings.Join(newest[address], "\t"))
	}
	return lines
}

// ranked lists names with their figures, the highest first and ties by name.
func ranked[N cmp.Ordered](figures map[string]N, show func(N) string) (lines []string) {
	for _, name := range slices.SortedFunc(maps.Keys(figures), func(a, b string) int {
		return cmp.Or(cmp.Compare(figures[b], figures[a]), cmp.Compare(a, b))
	}) {
		lines = append(lines, name+"\t"+show(figures[name]))
	}
	return lines
}
