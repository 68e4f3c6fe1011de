package main

import (
	"errors"
	"fmt"
	"html"
	"math"
)

type bar struct {
	label, against string
	ratio          float64
}

// headlineBars compares each headline case with the contender that its first target names.
func headlineBars(res results) []bar {
	var bars []bar
	for _, c := range res.Cases {
		if c.Headline == "" || len(c.Targets) == 0 {
			continue
		}
		against := c.Targets[0].Against
		if ratio := c.ratio(against, wallTime); !math.IsNaN(ratio) {
			them, _ := c.find(against, wallTime)
			bars = append(bars, bar{c.Headline, them.Name, ratio})
		}
	}
	return bars
}

// chart draws the headline ratios as SVG, on its own white ground so that it suits dark pages too.
func chart(res results) (string, error) {
	const width, left, span, top, pitch = 860, 310, 370, 70, 28
	bars := headlineBars(res)
	if len(bars) == 0 {
		return "", errors.New("nothing to chart: no headline case ran with executor and a peer")
	}
	longest := 1.0
	for _, b := range bars {
		longest = max(longest, b.ratio)
	}
	unit, bottom := span/longest, top+pitch*len(bars)
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="20" y="30" font-size="17" font-weight="bold">Speed of executor as a multiple of each peer's (longer is faster)</text>
<text x="20" y="50" font-size="12" fill="#59636e">%s</text>
`, width, bottom+34, html.EscapeString(res.Machine))
	for i, b := range bars {
		y, colour := top+pitch*i, "#2f7fc1"
		if b.ratio < 1 {
			colour = "#d9822b"
		}
		svg += fmt.Sprintf(`<text x="%d" y="%d" text-anchor="end">%s</text>
<rect x="%d" y="%d" width="%.1f" height="20" rx="2" fill="%s"/>
<text x="%.1f" y="%[2]d"><tspan font-weight="bold">%.1[9]f×</tspan><tspan dx="6" fill="#59636e">%[10]s</tspan></text>
`, left-10, y+15, html.EscapeString(b.label), left, y, b.ratio*unit, colour,
			left+max(b.ratio, 1)*unit+8, b.ratio, html.EscapeString(b.against))
	}
	return svg + fmt.Sprintf(`<path d="M%.1f %dV%d" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="%.1[1]f" y="%[4]d" text-anchor="middle" font-size="12" fill="#59636e">1× is the peer's speed</text>
</svg>
`, left+unit, top-6, bottom, bottom+16), nil
}
