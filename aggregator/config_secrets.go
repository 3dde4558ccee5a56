package aggregator

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/internal/config/settings"
)

// completeSecret checks a setting that is given either as a value or as a file, and
// leaves the secret in value. No error in this file quotes a value, as it may be secret.
func completeSecret(name string, value, file *string, check func(string) error) error {
	var err error
	*value = strings.TrimSpace(*value)
	if *file != "" {
		name += "-file"
		if *value != "" {
			return fmt.Errorf("%s: the value is also given in place; give only one of them", name)
		}
		*value, err = settings.ReadSecret(*file)
		*file = ""
	}
	if err == nil && *value != "" {
		err = check(*value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func checkURL(text string) error {
	parsed, err := notify.ParseURL(text)
	switch {
	case err != nil:
		return err
	case strings.Contains(parsed.Host, ",") || strings.Contains(parsed.Path, ",http") ||
		strings.Contains(text, " http"):
		return errors.New("want one URL, and this looks like several")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil && parsed.Port() != "" {
		return errors.New("the URL's port is above 65535")
	}
	return nil
}

func checkToken(text string) error {
	switch {
	case strings.HasPrefix(text, "${"):
		return errors.New("variables are not expanded; put the secret in a file, and name that")
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New(`want the token alone: ASCII, with no spaces and no "Bearer"`)
	}
	return nil
}

// hostOf returns a URL's host, which is the only part of it that is safe to show.
func hostOf(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return parsed.Host
}

func (c *Config) completeHeartbeat() error {
	return completeSecret("--heartbeat-url", &c.HeartbeatURL, &c.HeartbeatURLFile, checkURL)
}
