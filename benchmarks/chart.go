package main

import (
	"errors"
	"fmt"
	"html"
	"strings"
)

type bar struct {
	label, against string
	ratios         sample
}

// headlineBars compares each headline case, in an idle process, as its first target says.
func headlineBars(res results) []bar {
	var bars []bar
	for _, c := range res.Cases {
		if c.Headline == "" || c.Load != idle {
			continue
		}
		if k := c.compare(c.Targets[0]); len(k.judged) > 0 {
			bars = append(bars, bar{c.Headline, k.peer, k.judged})
		}
	}
	return bars
}

// chart draws the headline ratios as SVG, on its own white ground so that it suits dark pages too.
// The production set-up is the first case, and stands out.
func chart(res results) (string, error) {
	const width, left, span, top, pitch = 900, 370, 350, 70, 28
	bars := headlineBars(res)
	if len(bars) == 0 {
		return "", errors.New("nothing to chart: no headline case ran in an idle process with executor and a peer")
	}
	longest := 1.0
	for _, b := range bars {
		longest = max(longest, b.ratios.median())
	}
	unit, y := span/longest, top
	var body strings.Builder
	for _, b := range bars {
		ratio, colour, weight, gap := b.ratios.median(), "#8bb8de", "normal", 0
		if b.label == productionHeadline {
			colour, weight, gap = "#1f6fb2", "bold", pitch/2
		}
		if ratio < 1 {
			colour = "#d9822b"
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end" font-weight="%s">%s</text>`+"\n",
			left-10, y+15, weight, html.EscapeString(b.label))
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="20" rx="2" fill="%s"/>`+"\n", left, y, ratio*unit, colour)
		fmt.Fprintf(&body, `<text x="%.1f" y="%d"><tspan font-weight="bold">%.2f×</tspan><tspan dx="6" fill="#59636e">%s</tspan></text>`+"\n",
			left+max(ratio, 1)*unit+8, y+15, ratio, html.EscapeString(b.against))
		y += pitch + gap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="20" y="30" font-size="17" font-weight="bold">Speed of executor as a multiple of a peer's on the same work (longer is faster)</text>
<text x="20" y="50" font-size="12" fill="#59636e">%s</text>
%s<path d="M%.1f %dV%d" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="%.1[5]f" y="%[8]d" text-anchor="middle" font-size="12" fill="#59636e">1× is the peer's speed</text>
</svg>
`, width, y+34, html.EscapeString(res.Machine), body.String(), left+unit, top-6, y, y+16), nil
}
