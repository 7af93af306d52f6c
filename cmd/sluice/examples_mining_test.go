package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func clusterPoints(t *testing.T, documents []document) (lines []string) {
	var points []complex128
	for _, row := range rowsOf(documents, "\t") {
		points = append(points, complex(number(t, row[0]), number(t, row[1])))
	}
	centroids := [3]complex128{0, 1, 1i}
	for range 100 {
		var sums, counts [3]complex128
		for _, point := range points {
			var distances []float64
			for _, centroid := range centroids {
				distances = append(distances, math.Hypot(real(point-centroid), imag(point-centroid)))
			}
			nearest := slices.Index(distances, slices.Min(distances))
			sums[nearest], counts[nearest] = sums[nearest]+point, counts[nearest]+1
		}
		for i := range centroids {
			centroids[i] = sums[i] / counts[i]
		}
	}
	for i, centroid := range centroids {
		lines = append(lines, fmt.Sprintf("%c\t%.6f\t%.6f", 'a'+i, real(centroid), imag(centroid)))
	}
	return lines
}

// frequentSets counts every subset of every basket.
func frequentSets(_ *testing.T, documents []document) []string {
	baskets := map[string]int{}
	for _, basket := range rowsOf(documents, " ") {
		subsets := []string{""}
		for _, item := range slices.Sorted(slices.Values(basket)) {
			for _, subset := range subsets {
				subsets = append(subsets, strings.TrimSpace(subset+" "+item))
				baskets[subsets[len(subsets)-1]]++
			}
		}
	}
	maps.DeleteFunc(baskets, func(_ string, n int) bool { return n < 8 })
	return ranked(baskets, strconv.Itoa)
}

// A treeGrower is C4.5 as usually written: by recursion on the rows themselves.
type treeGrower struct {
	t       *testing.T
	columns []string
}

// A division is a way to split rows, with each branch's test.
type division struct {
	tests       []string
	branches    [][][]string
	gain, ratio float64
}

func growTree(t *testing.T, documents []document) []string {
	rows := rowsOf(documents, ",")
	return treeGrower{t, rows[0][:len(rows[0])-1]}.leaves(rows[1:], "")
}

func classesOf(rows [][]string) (classes map[string]int, entropy float64) {
	classes = map[string]int{}
	for _, row := range rows {
		classes[row[len(row)-1]]++
	}
	for _, n := range classes {
		entropy += float64(n) / float64(len(rows)) * math.Log2(float64(len(rows))/float64(n))
	}
	return classes, entropy
}

func (g treeGrower) leaves(rows [][]string, way string) (lines []string) {
	const tie = 1e-9
	var candidates []division
	var gains float64
	for _, column := range slices.Sorted(slices.Values(g.columns)) {
		var best division
		for _, d := range g.divisions(rows, column) {
			if d.gain > best.gain+tie {
				best = d
			}
		}
		if best.tests != nil {
			candidates, gains = append(candidates, best), gains+best.gain
		}
	}
	var chosen division
	for _, d := range candidates {
		if d.gain >= gains/float64(len(candidates))-tie && d.ratio > chosen.ratio+tie {
			chosen = d
		}
	}
	for i, test := range chosen.tests {
		lines = append(lines, g.leaves(chosen.branches[i], way+"\t"+test)...)
	}
	if lines == nil {
		classes, _ := classesOf(rows)
		return []string{strings.TrimSpace(ranked(classes, func(int) string { return "" })[0]) + way}
	}
	return lines
}

func (g treeGrower) divisions(rows [][]string, column string) (all []division) {
	c := slices.Index(g.columns, column)
	if _, err := strconv.ParseFloat(rows[0][c], 64); err != nil {
		return divide(rows, func(row []string) string { return column + "\t=\t" + row[c] })
	}
	for _, cut := range slices.SortedFunc(slices.Values(rows), func(a, b []string) int {
		return int(math.Round(10 * (number(g.t, a[c]) - number(g.t, b[c]))))
	}) {
		all = append(all, divide(rows, func(row []string) string {
			if number(g.t, row[c]) <= number(g.t, cut[c]) {
				return column + "\t<=\t" + cut[c]
			}
			return column + "\t>\t" + cut[c]
		})...)
	}
	return all
}

// divide returns no split unless at least two branches have two or more rows.
func divide(rows [][]string, testOf func(row []string) string) []division {
	byTest := map[string][][]string{}
	for _, row := range rows {
		byTest[testOf(row)] = append(byTest[testOf(row)], row)
	}
	d := division{tests: slices.Sorted(maps.Keys(byTest))}
	_, d.gain = classesOf(rows)
	large, information := 0, 0.0
	for _, test := range d.tests {
		branch := byTest[test]
		_, entropy := classesOf(branch)
		share := float64(len(branch)) / float64(len(rows))
		d.branches, d.gain, information = append(d.branches, branch), d.gain-share*entropy, information-share*math.Log2(share)
		large += min(len(branch)/2, 1)
	}
	if d.ratio = d.gain / information; large < 2 {
		return nil
	}
	return []division{d}
}
