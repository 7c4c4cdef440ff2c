openapi: 3.1.0
info: {title: Tracker, version: '1', description: A made-up ticket tracker.}
servers: [{url: 'https://tracker.example'}]
paths:
  /tickets:
    get:
      operationId: listTickets
      summary: List tickets
    post:
      operationId: createTicket
      summary: Create a ticket
      requestBody: {$ref: '#/components/requestBodies/titled'}
  /tickets/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      operationId: getTicket
      summary: Get a ticket
    patch:
      operationId: renameTicket
      summary: Rename a ticket
      requestBody: {$ref: '#/components/requestBodies/titled'}
    delete:
      operationId: deleteTicket
      summary: Delete a ticket
  /milestones:
    get:
      operationId: listMilestones
      summary: List milestones
    post:
      operationId: createMilestone
      summary: Create a milestone
      requestBody: {$ref: '#/components/requestBodies/titled'}
  /milestones/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      operationId: getMilestone
      summary: Get a milestone
    patch:
      operationId: renameMilestone
      summary: Rename a milestone
      requestBody: {$ref: '#/components/requestBodies/titled'}
    delete:
      operationId: deleteMilestone
      summary: Delete a milestone
  /projects:
    get:
      operationId: listProjects
      summary: List projects
    post:
      operationId: createProject
      summary: Create a project
      requestBody: {$ref: '#/components/requestBodies/named'}
  /projects/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      operationId: getProject
      summary: Get a project
    patch:
      operationId: renameProject
      summary: Rename a project
      requestBody: {$ref: '#/components/requestBodies/named'}
    delete:
      operationId: deleteProject
      summary: Delete a project
  /labels:
    get:
      operationId: listLabels
      summary: List labels
    post:
      operationId: createLabel
      summary: Create a label
      requestBody: {$ref: '#/components/requestBodies/named'}
  /labels/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      operationId: getLabel
      summary: Get a label
    patch:
      operationId: renameLabel
      summary: Rename a label
      requestBody: {$ref: '#/components/requestBodies/named'}
    delete:
      operationId: deleteLabel
      summary: Delete a label
  /tickets/{id}/comments:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      operationId: listComments
      summary: List a ticket's comments
    post:
      operationId: addComment
      summary: Comment on a ticket
      requestBody: {$ref: '#/components/requestBodies/comment'}
  /tickets/{id}/close:
    parameters: [{$ref: '#/components/parameters/id'}]
    post:
      operationId: closeTicket
      summary: Close a ticket
  /tickets/{id}/reopen:
    parameters: [{$ref: '#/components/parameters/id'}]
    post:
      operationId: reopenTicket
      summary: Reopen a ticket
  /tickets/{id}/assignee:
    parameters: [{$ref: '#/components/parameters/id'}]
    put:
      operationId: assignTicket
      summary: Assign a ticket to a person
      requestBody: {$ref: '#/components/requestBodies/named'}
  /people:
    get:
      operationId: listPeople
      summary: List people
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  requestBodies:
    titled:
      required: true
      content: {application/json: {schema: {type: object, required: [title], properties: {title: {type: string}}}}}
    named:
      required: true
      content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}
    comment:
      required: true
      content: {application/json: {schema: {type: object, required: [text], properties: {text: {type: string}}}}}
