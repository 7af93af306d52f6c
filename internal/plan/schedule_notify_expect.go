package plan

import (
	"net/url"
	"time"
)

// A Condition is a test on a counter that a job must pass before its output is published.
type Condition struct {
	// Counter is a name as users see it: GROUP.NAME.
	Counter string `json:"counter"`
	// Operator is one of < <= == != >= >.
	Operator string `json:"operator"`
	Limit    int64  `json:"limit"`
	// NotInCode is set if the counter's name appears nowhere in the job's code, so it may be a typo.
	NotInCode bool `json:"unmentioned,omitempty"`
	// ExactlyInCode is set if the job's code contains GROUP,NAME literally, so the name cannot be a typo.
	ExactlyInCode bool `json:"spelt,omitempty"`
}

// Notify says where and when a job's final status is sent.
type Notify struct {
	// URL, or the variable that URLEnv names, holds the address to post to, if any. It may be a secret.
	URL    string `json:"url,omitempty"`
	URLEnv string `json:"url_env,omitempty"`
	// Command, if set, is run in Folder with the notification on its stdin.
	Command   []string `json:"command,omitempty"`
	Folder    string   `json:"folder,omitempty"`
	OnFailure bool     `json:"on_failure,omitempty"`
	OnSuccess bool     `json:"on_success,omitempty"`

	// A schedule sets these to avoid needless alerts. RetryFollows suppresses the alert for a failure that will be
	// retried. LastError is the previous run's failure summary, and suppresses the alert for an identical one.
	RetryFollows bool   `json:"retry_follows,omitempty"`
	LastError    string `json:"last_error,omitempty"`
	// ChangeReruns is set if a change in the input will start another run. No alert is then sent when a run fails
	// because its input changed, as when a log is rotated.
	ChangeReruns bool `json:"change_reruns,omitempty"`
}

// Receiver names the receiver of the post without revealing its URL.
func (n Notify) Receiver() string {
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
	// Cron is five fields, or a word such as @daily, read in the job's Timezone. It may be empty with OnInput.
	Cron string `json:"cron"`
	// SkipOverlap skips a run that falls due while an earlier one is unfinished, instead of queueing it.
	SkipOverlap bool `json:"skip_overlap,omitempty"`
	// CatchUp is how late a missed run may still start. If it is nil, the latest missed run always starts.
	CatchUp *time.Duration `json:"catch_up,omitempty"`
	// OnInput also starts a run whenever the input changes, and makes every run continuous.
	OnInput bool `json:"on_input,omitempty"`
	// Retries is how many times a failed run is resumed.
	Retries int `json:"retries,omitempty"`
}
