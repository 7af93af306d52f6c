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
	// A timeout above longestTimeout means none, since people write huge values for "never".
	longestTimeout = 365 * 24 * time.Hour
)

// attempts returns the larger of the map and reduce limits, since a plan has one for both.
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

// priority maps NORMAL to 0, the priority of a job that sets none.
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

// maxRunning returns the smaller of the map and reduce limits, since a plan has one for both and the limit may be
// protecting a database.
func (c *compiler) maxRunning() int {
	maps, reduces := max(0, c.integer("mapreduce.job.running.map.limit", 0)), max(0, c.integer("mapreduce.job.running.reduce.limit", 0))
	return int(min(cmp.Or(maps, reduces), cmp.Or(reduces, maps)))
}
