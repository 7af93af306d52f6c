package hadoop

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultAttempts = 4
	defaultTimeout  = 10 * time.Minute
	// longestTimeout is where the huge values that people write for "never" start to mean it.
	longestTimeout = 365 * 24 * time.Hour
)

// attempts serves maps and reduces alike, so it is the larger of what is asked for each.
func (c *compiler) attempts() int {
	asked := max(c.integer("mapreduce.map.maxattempts", 0), c.integer("mapreduce.reduce.maxattempts", 0))
	return int(cmp.Or(max(0, asked), defaultAttempts))
}

func (c *compiler) timeout() time.Duration {
	milliseconds := c.integer("mapreduce.task.timeout", defaultTimeout.Milliseconds())
	if milliseconds < 0 || milliseconds > longestTimeout.Milliseconds() {
		return 0
	}
	return time.Duration(milliseconds) * time.Millisecond
}

// priority counts from NORMAL, so that such a job ranks with one that names no priority.
func (c *compiler) priority() int {
	const property = "mapreduce.job.priority"
	levels := []string{"VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}
	text := strings.ToUpper(c.word(property))
	if text == "" || text == "DEFAULT" {
		return 0
	}
	if level := slices.Index(levels, text); level >= 0 {
		return level - slices.Index(levels, "NORMAL")
	}
	priority, err := strconv.Atoi(text)
	if err != nil {
		c.refuse("%s must be a whole number or one of %s, not %q", property, strings.Join(levels, ", "), c.word(property))
	}
	return priority
}

// maxRunning serves maps and reduces alike. It is the smaller limit, which may be guarding a database.
func (c *compiler) maxRunning() int {
	maps, reduces := max(0, c.integer("mapreduce.job.running.map.limit", 0)), max(0, c.integer("mapreduce.job.running.reduce.limit", 0))
	return int(min(cmp.Or(maps, reduces), cmp.Or(reduces, maps)))
}
