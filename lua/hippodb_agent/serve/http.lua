---The public name of this module.
return (require("hippodb_agent.http.server"))
