-- In the repository, nbs/ and docs/ lie side by side. On the site, docs/ lies among the notebooks.
function Link(link)
  link.target = link.target:gsub("^%.%./nbs/", "../"):gsub("^%.%./([./]*docs/)", "%1")
  return link
end
