package builtin

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/plan"
)

const (
	aggregateName = "aggregate"
	combineName   = "aggregate-combiner"
)

// Aggregate returns the command for -reducer aggregate, or for its combiner. If mostUnique is positive,
// UniqValueCount stops counting once it exceeds that.
func Aggregate(combining bool, mostUnique int64) *plan.Command {
	name := aggregateName
	if combining {
		name = combineName
	}
	return command(name, strconv.FormatInt(mostUnique, 10))
}

// An aggregator combines the values of one key.
type aggregator interface {
	add(value []byte) error
	// partial returns the combiner's output: values that another aggregator can add instead of the original ones.
	partial() []string
	report() string
}

func aggregate(in *pairReader, out pairWriter, combining bool, limit string) error {
	mostUnique, err := strconv.Atoi(limit)
	if err != nil {
		return err
	}
	var key []byte
	for more := in.next(); more; {
		key = append(key[:0], in.key...)
		kind, id, found := bytes.Cut(javaText(key), []byte(":"))
		sum := newAggregator(string(kind), mostUnique)
		if !found || sum == nil {
			return fmt.Errorf("aggregate: the key %q does not start with a type and a colon; the types are %s", key, aggregatorTypes)
		}
		for ; more && bytes.Equal(in.key, key); more = in.next() {
			if err := sum.add(javaText(in.value)); err != nil {
				return fmt.Errorf("aggregate: key %q: %w", key, err)
			}
		}
		if !combining {
			out.pair(id, []byte(sum.report()))
			continue
		}
		for _, value := range sum.partial() {
			out.pair(key, []byte(value))
		}
	}
	return nil
}

const aggregatorTypes = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, StringValueMin, " +
	"UniqValueCount and ValueHistogram"

func newAggregator(kind string, mostUnique int) aggregator {
	switch strings.ToLower(kind) {
	case "longvaluesum":
		return &longFold{fold: func(a, b int64) int64 { return a + b }}
	case "longvaluemax":
		return &longFold{value: math.MinInt64, fold: func(a, b int64) int64 { return max(a, b) }}
	case "longvaluemin":
		return &longFold{value: math.MaxInt64, fold: func(a, b int64) int64 { return min(a, b) }}
	case "doublevaluesum":
		return new(doubleSum)
	case "stringvaluemax":
		return &extremeString{wanted: 1}
	case "stringvaluemin":
		return &extremeString{wanted: -1}
	case "uniqvaluecount":
		return distinctValues{map[string]struct{}{}, mostUnique}
	case "valuehistogram":
		return histogram{}
	}
	return nil
}

type longFold struct {
	value int64
	fold  func(a, b int64) int64
}

func (l *longFold) add(value []byte) error {
	n, err := parseLong(value)
	l.value = l.fold(l.value, n)
	return err
}

func (l *longFold) partial() []string { return []string{l.report()} }
func (l *longFold) report() string    { return strconv.FormatInt(l.value, 10) }

type doubleSum struct{ sum float64 }

func (d *doubleSum) add(value []byte) error {
	x, err := parseDouble(value)
	d.sum += x
	return err
}

func (d *doubleSum) partial() []string { return []string{d.report()} }
func (d *doubleSum) report() string    { return formatDouble(d.sum) }

// An extremeString keeps the greatest value if wanted is 1, and the least if it is -1.
type extremeString struct {
	wanted int
	value  []byte
	seen   bool
}

func (e *extremeString) add(value []byte) error {
	if !e.seen || compareUTF16(value, e.value) == e.wanted {
		e.value, e.seen = append(e.value[:0], value...), true
	}
	return nil
}

func (e *extremeString) partial() []string { return []string{e.report()} }
func (e *extremeString) report() string    { return string(e.value) }

type distinctValues struct {
	seen map[string]struct{}
	most int
}

func (d distinctValues) add(value []byte) error {
	if _, seen := d.seen[string(value)]; !seen && (d.most <= 0 || len(d.seen) <= d.most) {
		d.seen[string(value)] = struct{}{}
	}
	return nil
}

func (d distinctValues) partial() []string { return slices.Sorted(maps.Keys(d.seen)) }
func (d distinctValues) report() string    { return strconv.Itoa(len(d.seen)) }

// A histogram counts items. A value is an item, or an item, a tab and a count.
type histogram map[string]int64

func (h histogram) add(value []byte) error {
	tab := bytes.LastIndexByte(value, '\t')
	if tab < 0 {
		h[string(value)]++
		return nil
	}
	n, err := parseLong(value[tab+1:])
	h[string(value[:tab])] += n
	return err
}

func (h histogram) partial() []string {
	items := slices.Sorted(maps.Keys(h))
	for i, item := range items {
		items[i] = item + "\t" + strconv.FormatInt(h[item], 10)
	}
	return items
}

func (h histogram) report() string {
	counts := slices.Sorted(maps.Values(h))
	var total int64
	for _, count := range counts {
		total += count
	}
	n := len(counts)
	mean, squares := float64(total)/float64(n), 0.0
	for _, count := range counts {
		offset := float64(count) - mean
		squares += float64(offset * offset) // The explicit conversion stops Go from fusing the multiply and add, which would round differently from Java.
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t%s", n, counts[0], counts[n/2], counts[n-1],
		formatDouble(mean), formatDouble(math.Sqrt(squares/float64(n))))
}
