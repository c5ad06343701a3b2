<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0">
  <channel>
    <title>Cooperative news (sample data)</title>
    <item>
      <title>Harvest report</title>
      <link>https://example.com/news/harvest-2026</link>
      <pubDate>Sat, 21 Nov 2026 09:00:00 GMT</pubDate>
      <description>The cooperative harvested 1,240 tonnes of tea in 2026, up 8% on the year before.</description>
    </item>
    <item>
      <title>A record year</title>
      <link>https://example.com/news/harvest-2019</link>
      <pubDate>Mon, 18 Nov 2019 09:00:00 GMT</pubDate>
      <description>The tea harvest reached 910 tonnes, the most since the cooperative was founded.</description>
    </item>
  </channel>
</rss>
