package aggregator

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/fleetmon/fleetmon/aggregator/internal/history/usage"
)

// Price is what one chip costs for one hour.
type Price struct {
	// Type is a kind of chip, such as v5p or spyre, or a whole accelerator type, such as v5p-128.
	Type string
	// PerChipHour is the regular price, and Preemptible that in a preemptible slice. One of them may be nil.
	PerChipHour *float64
	Preemptible *float64
}

// maxPrice keeps every cost finite.
const maxPrice = 1e9

var currencyName = regexp.MustCompile(`^[\pL\p{Sc}]+$`)

func (c *Config) completePrices() error {
	c.Currency = cmp.Or(strings.TrimSpace(c.Currency), "USD")
	if !currencyName.MatchString(c.Currency) || utf8.RuneCountInString(c.Currency) > 12 {
		return fmt.Errorf("--currency: %.40q is not a short name such as USD, EUR or credits", c.Currency)
	}
	written := map[string]string{}
	for i, price := range c.Prices {
		at := fmt.Sprintf("prices[%d]", i)
		if strings.TrimSpace(price.Type) == "" {
			return fmt.Errorf("%s: this entry needs a type, such as v5p or v5p-128", at)
		}
		key, err := usage.PriceKey(price.Type)
		if err != nil {
			return fmt.Errorf("%s.type: %w", at, err)
		}
		if earlier, taken := written[key]; taken {
			return fmt.Errorf("%s.type: %s has a price already, as %s", at, price.Type, earlier)
		}
		written[key] = price.Type
		if price.PerChipHour == nil && price.Preemptible == nil {
			return fmt.Errorf("%s: this entry needs a per-chip-hour, which is the price of one chip for one hour", at)
		}
		err = cmp.Or(
			checkPrice(at+".per-chip-hour", price.PerChipHour),
			checkPrice(at+".preemptible", price.Preemptible),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func checkPrice(at string, price *float64) error {
	if price == nil || *price >= 0 && *price <= maxPrice {
		return nil
	}
	return fmt.Errorf("%s: %v is not from 0 to %d", at, *price, int(maxPrice))
}

func (c Config) prices() usage.Prices {
	prices := usage.Prices{Currency: c.Currency, ByType: map[string]usage.Price{}}
	for _, price := range c.Prices {
		key, _ := usage.PriceKey(price.Type) // completePrices has checked it
		prices.ByType[key] = usage.Price{Regular: price.PerChipHour, Preemptible: price.Preemptible}
	}
	return prices
}

// describe says what the price applies to, and what it is.
func (p Price) describe(currency string) string {
	var amounts []string
	if p.PerChipHour != nil {
		amounts = append(amounts, fmt.Sprint(*p.PerChipHour, " ", currency))
	}
	if p.Preemptible != nil {
		amounts = append(amounts, fmt.Sprint(*p.Preemptible, " ", currency, " if preemptible"))
	}
	key, _ := usage.PriceKey(p.Type) // completePrices has checked it
	return fmt.Sprintf("a chip-hour of %s costs %s", key, strings.Join(amounts, ", or "))
}
