#pragma once

#include "report/document.hpp"
#include "server/scene.hpp"

// The answers to the page's requests, whose shapes are in viewer/src/answers.ts. They are no public
// interface, and throw Error.
namespace stagescope {

Json SummaryAnswer(const Scene& scene, const Query& query);
Json OriginsAnswer(const Scene& scene, const Query& query);
Json AboutAnswer(const Scene& scene, const Query& query);
Json ProfileAnswer(const Scene& scene, const Query& query);
Json TimelineAnswer(const Scene& scene, const Query& query);
Json GridAnswer(const Scene& scene, const Query& query);
Json GrowthAnswer(const Scene& scene, const Query& query);
Json DepthAnswer(const Scene& scene, const Query& query);
Json LineageAnswer(const Scene& scene, const Query& query);
Json FieldAnswer(const Scene& scene, const Query& query);
Json SliceAnswer(const Scene& scene, const Query& query);
Json CellAnswer(const Scene& scene, const Query& query);
Json CellsAnswer(const Scene& scene, const Query& query);

Json Answer(const Scene& scene, std::string_view route, const Query& query);
// What `answer` returns, or else what it throws, as the page expects it.
Json AnswerOrFailure(const std::function<Json()>& answer);

// A document that was written in Style::ForPage, with links to captures of `trace`.
Json DocumentJson(const Document& document, const Trace& trace, const Query& query);

}  // namespace stagescope
