package plan

import (
	"net/url"
	"time"
)

// A Condition is a demand on a counter that a job must meet to be published.
type Condition struct {
	// Counter is a name as users see it: GROUP.NAME.
	Counter string `json:"counter"`
	// Operator is one of < <= == != >= >.
	Operator string `json:"operator"`
	Limit    int64  `json:"limit"`
	// NotInCode says that the counter's name is nowhere in the job's code.
	NotInCode bool `json:"unmentioned,omitempty"`
	// ExactlyInCode says that the job's code holds GROUP,NAME, exactly, so the name is no slip for another.
	ExactlyInCode bool `json:"spelt,omitempty"`
}

// Notify says where a job's last status is posted, and when.
type Notify struct {
	// Either URL is set, or URLEnv names the variable that holds it. It may be a secret.
	URL       string `json:"url,omitempty"`
	URLEnv    string `json:"url_env,omitempty"`
	OnFailure bool   `json:"on_failure,omitempty"`
	OnSuccess bool   `json:"on_success,omitempty"`
}

// String names the receiver without giving its URL away.
func (n Notify) String() string {
	if n.URLEnv != "" {
		return "$" + n.URLEnv
	}
	if address, err := url.Parse(n.URL); err == nil {
		return address.Host
	}
	return "its url"
}

// A Schedule says when a coordinator runs a job by itself.
type Schedule struct {
	// Cron is five fields, or a word such as @daily, read in the job's Timezone.
	Cron string `json:"cron"`
	// SkipOverlap drops a time that comes while an earlier run is unfinished, instead of queueing it.
	SkipOverlap bool `json:"skip_overlap,omitempty"`
	// CatchUp is how old a missed time may be and still run. Nil runs the latest, however old.
	CatchUp *time.Duration `json:"catch_up,omitempty"`
}
